"""Running Vela later, without torch, gives the bytes of ExecuTorch's own flow."""

import pytest

from project import Project

# Partitions around a pool that stays on the CPU, and a constant in a segment.
SPLIT_MODEL = """
    import torch
    from torch import nn

    class Split(nn.Module):
        def __init__(self):
            super().__init__()
            self.first, self.second = nn.Conv2d(3, 8, 3, padding=1), nn.Conv2d(8, 4, 1)
            self.table = nn.Embedding(5, 3)

        def forward(self, tokens):
            x = self.table(tokens).view(1, 3, 8, 8)
            return self.second(nn.functional.avg_pool2d(self.first(x).relu(), 4))

    ModelUnderTest = Split().eval()
    ModelInputs = (torch.randint(0, 5, (1, 64)),)
"""

ONE_PASS = """
    import runpy, sys
    import executorch.kernels.quantized
    import torch
    from executorch.backends.arm.ethosu import EthosUCompileSpec, EthosUPartitioner
    from executorch.backends.arm.quantizer import EthosUQuantizer, get_symmetric_quantization_config
    from executorch.exir import EdgeCompileConfig, ExecutorchBackendConfig, to_edge_transform_and_lower
    from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

    torch.set_num_threads(1)
    for target in sys.argv[1:]:
        torch.manual_seed(0)
        file = runpy.run_path("split.py")
        inputs, spec = file["ModelInputs"], EthosUCompileSpec(target)
        quantizer = EthosUQuantizer(spec).set_global(get_symmetric_quantization_config(is_per_channel=True))
        model = prepare_pt2e(torch.export.export(file["ModelUnderTest"], inputs).module(check_guards=False), quantizer)
        model(*inputs)
        edge = to_edge_transform_and_lower(
            torch.export.export(convert_pt2e(model), inputs),
            partitioner=[EthosUPartitioner(spec)],
            compile_config=EdgeCompileConfig(_check_ir_validity=False),
        )
        program = edge.to_executorch(ExecutorchBackendConfig(extract_delegate_segments=False))
        open(f"{target}.pte", "wb").write(program.buffer)
"""

TARGETS = ["ethos-u55-32", "ethos-u55-256"]


@pytest.fixture(scope="module")
def project(tmp_path_factory):
    project = Project(tmp_path_factory.mktemp("one_pass"))
    project.write("split.py", SPLIT_MODEL)
    return project


@pytest.fixture(scope="module")
def built(project):
    return project.build("model=split.py", f"target={','.join(TARGETS)}", "skip_repairs=integer_kernels")


def test_the_programs_are_identical(project, built):
    project.python(ONE_PASS, *TARGETS)
    for index, target in enumerate(TARGETS):
        assert built.builds[index]["npu_partitions"] >= 2
        assert built.artifact("pte", index).read_bytes()[8:12] == b"eh00"  # it has a segment
        assert built.artifact("pte", index).read_bytes() == (project.folder / f"{target}.pte").read_bytes()
    assert len(built.lowerings) == 1


def test_vela_and_pte_never_import_torch(project, built):
    script = """
        import sys
        from pathlib import Path

        sys.modules["torch"] = None
        from ptekiln.program import assemble, vela
        from ptekiln.hardware.targets import NPUS
        from ptekiln.hardware.vela_settings import arm_config_path

        target = NPUS[sys.argv[1]]
        shared = dict(lowered=next(Path().rglob("lowered.pte")), flags=target.vela_flags, streams=Path("streams.zip"))
        vela.compile_partitions(**shared, config=arm_config_path(), tables=Path("tables.json"))
        assemble.assemble(**shared, target=target.name, program=Path("again.pte"), requirements=Path("needed.json"))
    """
    project.python(script, TARGETS[0])
    assert (project.folder / "again.pte").read_bytes() == built.artifact("pte").read_bytes()
