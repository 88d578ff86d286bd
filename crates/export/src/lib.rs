//! A trace in other tools' formats. Each is written as the events come, in bounded memory.

mod columns;
mod perfetto;
mod protobuf;
mod tables;

pub use perfetto::Perfetto;
pub use tables::{Parquet, TABLES};
