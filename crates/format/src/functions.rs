//! What each of CUDA's functions does. It goes by the name, so that one from a newer CUDA falls into place.

use crate::vocabulary::CallClass;

/// How the names of each class start, after `cu` or `cuda`.
const CLASSES: &[(CallClass, &[&str])] = &[
    (CallClass::LAUNCH, &["Launch", "GraphLaunch"]),
    (CallClass::COPY, &["Memcpy", "Memset", "MemPrefetch", "MemDiscardAndPrefetch"]),
    (
        CallClass::MEMORY,
        &[
            "Malloc",
            "Free",
            "HostAlloc",
            "HostRegister",
            "HostUnregister",
            "MemAlloc",
            "MemFree",
            "MemHostAlloc",
            "MemHostRegister",
            "MemHostUnregister",
            "MemCreate",
            "MemRelease",
            "MemMap",
            "MemUnmap",
        ],
    ),
    (CallClass::ORDER, &["StreamWait", "CtxWaitEvent", "WaitExternalSemaphores"]),
    (
        CallClass::SETUP,
        &[
            "ModuleLoad",
            "LibraryLoad",
            "LinkAdd",
            "LinkComplete",
            "GraphInstantiate",
            "GraphUpload",
            "GraphExecUpdate",
            "CtxCreate",
            "DevicePrimaryCtxReset",
            "DeviceReset",
            "ProfilerStart",
            "ProfilerStop",
        ],
    ),
];

impl CallClass {
    /// The class of the function with this name, which has no suffix such as `_v2`.
    pub fn of(name: &str) -> Self {
        let bare = name.trim_start_matches('_');
        let verb = bare.strip_prefix("cuda").or(bare.strip_prefix("cu")).unwrap_or(bare);
        let listed =
            CLASSES.iter().find(|(_, starts)| starts.iter().any(|start| verb.starts_with(start)));
        let unlisted = if verb.ends_with("Synchronize") { Self::SYNC } else { Self::OTHER };
        listed.map_or(unlisted, |&(class, _)| class)
    }
}
