"""Lower a model with nothing but ExecuTorch's Cortex-M backend. Saves the program, an input and PyTorch's output."""

import runpy
import sys
from pathlib import Path

import numpy as np
import torch

from executorch.backends.cortex_m.passes.cortex_m_pass_manager import CortexMPassManager  # isort: skip
from executorch.backends.cortex_m.edge_compile_config import cortex_m_edge_compile_config
from executorch.backends.cortex_m.quantizer.quantizer import CortexMQuantizer
from executorch.exir import to_edge
from torchao.quantization.pt2e.quantize_pt2e import convert_pt2e, prepare_pt2e

source, program, given, expected = sys.argv[1:]
definitions = runpy.run_path(source)
inputs = tuple(x.contiguous(memory_format=torch.channels_last) for x in definitions["ModelInputs"])
model = definitions["ModelUnderTest"].to(memory_format=torch.channels_last)
observed = prepare_pt2e(torch.export.export(model, inputs).module(check_guards=False), CortexMQuantizer())
observed(*inputs)
quantized = convert_pt2e(observed)
edge = to_edge(torch.export.export(quantized, inputs), compile_config=cortex_m_edge_compile_config())
edge._edge_programs["forward"] = CortexMPassManager(edge.exported_program()).transform()
Path(program).write_bytes(edge.to_executorch().buffer)
np.save(given, inputs[0].numpy())
np.save(expected, quantized(*inputs).detach().numpy())
