"""How kernels are compiled and cached, and what they need from the processor."""
