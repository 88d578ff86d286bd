//! Why a run recorded nothing, and what to do about it.
//!
//! [`probe`] turns the machine into [`Facts`], and the rules turn facts into diagnoses. A rule does
//! no I/O, so each is tested on facts alone.

mod facts;
pub mod probe;
mod rules;

pub use facts::{DriverTrial, Facts};
pub use rules::diagnose;
