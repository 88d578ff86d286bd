//! A trace as a web page and in other tools' formats. Each takes the events as they come, in bounded memory.

mod columns;
mod page;
mod perfetto;
mod protobuf;
mod rows;
mod tables;

pub use page::{MOST_SLICES, Page};
pub use perfetto::Perfetto;
pub use tables::{Parquet, TABLES};
