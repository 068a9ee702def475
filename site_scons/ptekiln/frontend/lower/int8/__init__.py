"""Give the CPU's share of a quantized graph to the `cortex_m::` operators.

The backend's own passes assume its own quantizer, a graph with no NPU, and a kernel for all that is quantized. So this
package matches the operators, whichever quantizer ran, and lays their tensors out. What it does not match stays in
float between its conversions. The backend then works out each operator's integer parameters.
"""
