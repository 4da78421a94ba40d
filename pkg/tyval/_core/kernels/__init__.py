"""The kernels by family, their calling convention, and the choice of a CPU level."""
