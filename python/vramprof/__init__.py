"""vramprof is a GPU memory profiler for CUDA programs."""
