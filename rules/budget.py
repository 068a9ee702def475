"""`env.Budget`: limits on a build's flash, RAM and cycles."""

from typing import Any

from ptekiln import stages
from ptekiln.engine.arguments import reads, writes
from ptekiln.engine.declaration import declare
from ptekiln.graph.builds import attached, build_of
from ptekiln.graph.paths import source_file, variant
from ptekiln.graph.records import Budget
from ptekiln.options.conditions import Condition
from ptekiln.options.table import BudgetOptions
from ptekiln.results.budget import Limits
from ptekiln.results.result import Figures


def declare_budget(env: Any, build: object, options: BudgetOptions) -> Budget:
    build = build_of("Budget", build)
    options.use({Condition.BASELINE: options.baseline})
    # A library goes into other firmware than ours, which may be linked too, to try it.
    interface = build.library or build.sources
    is_alone = interface or not (build.firmware and build.firmware.board)
    program, firmware = build.program, None if is_alone else build.firmware
    accuracy_drop = program.options.max_accuracy_drop or 0.0
    limits = Limits(
        options.max_flash,
        options.max_ram,
        options.max_cycles,
        options.max_instructions,
        options.max_growth,
        accuracy_drop,
    )
    evaluation = program.evaluation.result if program.evaluation and options.baseline else None
    baseline = source_file("baseline", options.baseline) if options.baseline else None
    is_counted = build.run and build.run.benchmark and (baseline or limits.instructions is not None)
    run = build.run.verdict if build.run and is_counted else None
    parent = firmware.map.dir if firmware else interface.plan.dir if interface else program.runnable.dir
    folder = variant(parent, "budget", [limits, baseline, build.name, evaluation, run])
    (result,) = declare(
        program.workspace,
        program.subject,
        stages.CHECK_BUDGET(
            subject=Figures(name=build.name, model=program.model.name, target=program.target),
            limits=limits,
            baseline=reads(baseline),
            requirements=reads(program.requirements),
            tables=reads(program.vela_tables),
            evaluation=reads(evaluation),
            board=firmware.board if firmware else None,
            layout=firmware.layout if firmware else None,
            linked_sizes=reads(firmware.linked_sizes) if firmware else None,
            library_plan=reads(interface.plan) if interface else None,
            runner_plan=reads(firmware.runner_plan) if firmware else None,
            run=reads(run),
            result=writes(folder.File("budget.json")),
        ),
    )
    attached.add_budget(build, result)
    return Budget(result)
