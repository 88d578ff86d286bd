//! A process found no CUPTI that it could use.

use warplight_format::{Diagnosis, IncidentKind};

use super::diagnosis;
use crate::facts::Facts;

pub(super) fn check(facts: &Facts) -> Option<Diagnosis> {
    let wheel = match facts.incidents(IncidentKind::NO_CUPTI).next()?.number {
        0 => "nvidia-cuda-cupti".to_owned(),
        major @ ..=12 => format!("nvidia-cuda-cupti-cu{major}"),
        major => format!("'nvidia-cuda-cupti=={major}.*'"),
    };
    let fix = format!(
        "Run `python3 -m pip install {wheel}` and try again, or name a copy with `--cupti PATH`."
    );
    let reasons: Vec<_> =
        facts.incidents(IncidentKind::CUPTI_PASSED_OVER).map(|copy| copy.detail.clone()).collect();
    Some(if reasons.is_empty() {
        let searched = "there is no libcupti in the program's Python packages, on its library path, or in a conda environment, a CUDA toolkit or Nsight";
        diagnosis(
            "cupti-not-found",
            "Tracing needs NVIDIA's CUPTI library, and none was found.",
            [searched.to_owned()],
            &fix,
        )
    } else {
        diagnosis(
            "cupti-wrong-version",
            "Tracing needs NVIDIA's CUPTI library, and no copy here can be used.",
            reasons,
            &fix,
        )
    })
}
