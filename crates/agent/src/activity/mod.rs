//! Tracing with CUPTI's activity records.
//!
//! The thread that starts CUDA loads CUPTI and turns it on. The program's threads then have records
//! written into our buffers, the flusher asks for those back, and the recorder translates them.

mod api_calls;
pub(crate) mod buffers;
pub(crate) mod capture;
pub(crate) mod collector;
mod failed_launches;
mod flusher;
mod foreign_clock;
mod functions;
pub(crate) mod gate;
mod graphs;
mod in_flight;
pub(crate) mod late;
pub(crate) mod lifecycle;
pub(crate) mod load;
pub(crate) mod other_client;
mod subscription;
pub(crate) mod tracer;
pub(crate) mod translate;
mod triton;
