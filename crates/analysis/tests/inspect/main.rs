//! What inspection makes of kernels whose accesses are counted from their source.

mod findings;
mod kernel;
mod limits;
mod times;
