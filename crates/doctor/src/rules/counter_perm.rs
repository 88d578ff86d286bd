//! The Linux driver keeps the counters for administrators, as it does by default.

use super::prelude::*;

/// nvprof's last word after a refusal, and after other failures.
const VAGUE: Phrases = &["Error: CUDA profiling error"];

pub(crate) const RULE: Rule = Rule {
    id: "counter-perm",
    cause: "The driver keeps the GPU's performance counters for administrators.",
    who: Who::Administrator,
    impact: Impact::Counters,
    fix: "Set the driver's option that opens them to all users, rebuild the initramfs and reboot. \
          `warplight fix` shows the change, and with `--apply` makes it and keeps a backup.",
    check: "`grep RmProfilingAdminOnly /proc/driver/nvidia/params` gives 0.",
    retry: Some(Retry {
        after: &["with sudo", "using sudo", "as root"],
        next: "Root is refused too, so the refusal comes from outside: a container needs the \
               capability, WSL needs the setting on Windows, and a virtual GPU needs its host. \
               `warplight doctor` says which. On a plain host, open the counters as `warplight \
               fix` shows.",
    }),
    phrases: &[phrases::REFUSED, phrases::NO_GPU_TO_SAMPLE, VAGUE],
    detect,
    ..Rule::DEFAULTS
};

fn detect(facts: &Facts) -> Option<Candidate> {
    if facts.permission_layer() != PermissionLayer::Module
        || (facts.probed && super::modprobe_option_not_effective::RULE.applies(facts))
    {
        return None;
    }
    let vague = || {
        let decide = "Run `grep RmProfilingAdminOnly /proc/driver/nvidia/params`: 1 means locked.";
        let symptom =
            Candidate::any([facts.printed(phrases::NO_GPU_TO_SAMPLE), facts.printed(VAGUE)])?;
        symptom.likely_if(facts.is_granted().map(|granted| !granted), decide)
    };
    let candidate = match facts.refusal() {
        Some(refusal) if super::modprobe_option_not_effective::RULE.applies(facts) => {
            refusal.likely()
        }
        Some(refusal) => refusal.and(facts.printed(phrases::NO_GPU_TO_SAMPLE)),
        None => vague()?,
    };
    // Windows, containers and hypervisors refuse in the same words.
    let candidate =
        if facts.driver.admin_only == Some(true) { candidate } else { candidate.hedged() };
    if facts.driver.admin_only == Some(false) {
        let fix = "The module option is already 0, so look further: a vGPU host, a sandbox or a \
                   security policy can refuse too.";
        return Some(candidate.with_evidence(["the driver has RmProfilingAdminOnly: 0"]).fix(fix));
    }
    let candidate = candidate.with_evidence(facts.context_evidence(HostContext::Slurm));
    Some(match &facts.driver.node {
        Some(node) => {
            let file = format!("{}/{}", probe::CAPABILITIES, probe::COUNTERS_NODE);
            let path = quoted(&node.path);
            candidate
                .fix(
                    "Give the user read access to the driver's node for counters, which lasts \
                     until the next boot. `warplight fix` shows how to open them to everybody for \
                     good.",
                )
                .with_commands([
                    facts.as_root(&format!("nvidia-modprobe -f {file}")),
                    facts.write_as_root("DeviceFileModify: 0", &file),
                    facts.as_root(&format!("setfacl -m u:USER_NAME:r {path}")),
                ])
        }
        None => candidate.with_commands(facts.opening_commands()),
    })
}
