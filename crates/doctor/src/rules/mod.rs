//! The rules, a file each.

mod cupti_refused;
mod driver_fails;
mod no_cupti;
mod no_gpu;
mod nothing_launched;

use warplight_format::Diagnosis;

use crate::facts::Facts;

/// From the deepest cause outwards: with no GPU CUPTI fails too, and that is not worth saying.
const RULES: &[fn(&Facts) -> Option<Diagnosis>] = &[
    no_gpu::check,
    driver_fails::check,
    no_cupti::check,
    cupti_refused::check,
    nothing_launched::check,
];

/// The deepest reason why the run, or a part of it, was not traced.
pub fn diagnose(facts: &Facts) -> Option<Diagnosis> {
    RULES.iter().find_map(|rule| rule(facts))
}

fn diagnosis(
    id: &str,
    message: &str,
    evidence: impl IntoIterator<Item = String>,
    fix: &str,
) -> Diagnosis {
    let mut lines: Vec<String> = Vec::new();
    for line in evidence.into_iter().map(|line| line.replace('\n', " ")) {
        if !lines.contains(&line) {
            lines.push(line);
        }
    }
    Diagnosis {
        id: id.to_owned(),
        message: message.to_owned(),
        evidence: lines.join("\n"),
        fix: fix.to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use warplight_format::{Incident, IncidentKind};

    use super::*;
    use crate::DriverTrial;

    fn failed(code: u32) -> Option<DriverTrial> {
        Some(DriverTrial::Failed {
            library: "/lib/libcuda.so.1".into(),
            code,
            message: "cuInit failed".into(),
        })
    }

    fn after(incidents: &[(IncidentKind, u64, &str)]) -> Facts {
        let incidents = incidents.iter().map(|&(kind, number, detail)| Incident {
            kind,
            number,
            detail: detail.into(),
        });
        Facts {
            started_cuda: true,
            complete: true,
            incidents: incidents.collect(),
            ..Facts::default()
        }
    }

    fn id(facts: &Facts) -> Option<String> {
        diagnose(facts).map(|diagnosis| diagnosis.id)
    }

    #[test]
    fn each_failure_of_the_driver_has_its_cause() {
        for (driver, expected) in [
            (Some(DriverTrial::NoLibrary { reason: String::new() }), "no-gpu-visible"),
            (Some(DriverTrial::Started { gpus: 0 }), "no-gpu-visible"),
            (failed(100), "no-gpu-visible"),
            (failed(34), "cuda-stub-library"),
            (failed(803), "driver-library-mismatch"),
            (failed(999), "driver-fails"),
            (Some(DriverTrial::NoAnswer { reason: String::new() }), "driver-fails"),
            (Some(DriverTrial::Started { gpus: 1 }), "cuda-never-used"),
        ] {
            assert_eq!(
                id(&Facts { driver, complete: true, ..Facts::default() }).unwrap(),
                expected
            );
        }
    }

    #[test]
    fn a_hidden_gpu_is_blamed_on_the_variable_that_hides_it() {
        let facts =
            Facts { driver: failed(100), visible_devices: Some(String::new()), ..Facts::default() };
        assert!(diagnose(&facts).unwrap().fix.contains("CUDA_VISIBLE_DEVICES"));
    }

    #[test]
    fn a_missing_gpu_outranks_the_cupti_failure_that_it_causes() {
        let facts = Facts {
            driver: failed(100),
            ..after(&[(IncidentKind::CUPTI_FAILED, 15, "cuptiSubscribe")])
        };
        assert_eq!(id(&facts).unwrap(), "no-gpu-visible");
    }

    #[test]
    fn the_wheel_to_install_suits_the_machine() {
        for (major, wheel) in [
            (11, "nvidia-cuda-cupti-cu11"),
            (12, "nvidia-cuda-cupti-cu12"),
            (13, "nvidia-cuda-cupti==13.*"),
        ] {
            let found = diagnose(&after(&[(IncidentKind::NO_CUPTI, major, "")])).unwrap();
            assert_eq!(found.id, "cupti-not-found");
            assert!(found.fix.contains(wheel), "{}", found.fix);
        }
    }

    #[test]
    fn each_refusal_by_cupti_has_its_cause() {
        for (code, expected) in [
            (39, "cupti-multiple-subscribers"),
            (41, "confidential-computing"),
            (999, "cupti-failed"),
        ] {
            assert_eq!(
                id(&after(&[(IncidentKind::CUPTI_FAILED, code, "cuptiSubscribe")])).unwrap(),
                expected
            );
        }
    }

    #[test]
    fn an_empty_run_is_told_from_one_that_was_cut_short() {
        assert_eq!(id(&after(&[])).unwrap(), "no-gpu-work");
        assert_eq!(
            id(&Facts { complete: false, ..after(&[]) }).unwrap(),
            "process-killed-before-flush"
        );
        let failed_calls = vec!["cudaMalloc".to_owned()];
        assert_eq!(id(&Facts { failed_calls, ..after(&[]) }).unwrap(), "program-failed");
        assert_eq!(id(&Facts { has_gpu_work: true, ..after(&[]) }), None);
    }
}
