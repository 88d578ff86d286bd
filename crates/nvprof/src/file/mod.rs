//! nvprof's SQLite files. Each kind of CUPTI's activity has a table, with a column for each field.

mod export;
mod import;
mod rows;
mod vocabulary;

pub use export::Export;
pub use import::{ImportError, import};

/// How every SQLite file starts.
pub const SIGNATURE: &[u8; 16] = b"SQLite format 3\0";

/// How the name of each activity's table starts.
const PREFIX: &str = "CUPTI_ACTIVITY_KIND_";
