//! Our declarations against NVIDIA's real headers, which are not ours to ship.
//!
//! `WARPLIGHT_CUDA_HEADERS` names folders, separated by colons, that NVIDIA's wheels were unpacked
//! into, one for each release. `.ci/run` fetches them and runs this with `--ignored`.

use std::fmt::Write as _;
use std::io::Write as _;
use std::mem::offset_of;
use std::path::Path;
use std::process::{Command, Stdio};

use warplight_cuda::cupti::callback::*;
use warplight_cuda::cupti::counters::{Availability, ChipName, Parameters};
use warplight_cuda::cupti::range_profiler::{self, *};
use warplight_cuda::cupti::record::{self, *};
use warplight_cuda::cupti::{self, Api, Flush};
use warplight_cuda::nvtx::payload::{Extension, Payload, SchemaAttributes, SchemaEntry, Segment};
use warplight_cuda::nvtx::{self, Callbacks, EventAttributes, Message, Module, ResourceAttributes};
use warplight_cuda::{arguments, driver, queries, sanitizer};

/// C++ that compiles only if we are right.
struct Claims {
    source: String,
    /// The text of all the headers, to tell which structs this release has.
    headers: String,
}

impl Claims {
    fn that(&mut self, condition: &str) {
        writeln!(self.source, "static_assert({condition}, \"\");").unwrap();
    }

    /// Checks the fields in each of the structs that this release has, which must be at least one.
    fn layout(&mut self, structs: &str, fields: &[(usize, usize, &str)]) {
        let present: Vec<_> = structs
            .split(' ')
            .filter(|name| self.headers.contains(&format!("}} {name};")))
            .collect();
        assert!(!present.is_empty(), "none of {structs} is declared");
        for name in present {
            for (offset, size, theirs) in fields {
                let (first, last) = theirs.split_once("..").unwrap_or((theirs, theirs));
                self.that(&format!("offsetof({name}, {first}) == {offset}"));
                self.that(&format!(
                    "offsetof({name}, {last}) + sizeof((({name}*)0)->{last}) == {}",
                    offset + size
                ));
            }
        }
    }
}

fn size_of_field<T, F>(_: fn(&T) -> &F) -> usize {
    size_of::<F>()
}

/// `a..b` stands for the run of their fields that one array of ours covers.
macro_rules! fields {
    ($ours:ty: $($($field:ident).+ = $theirs:literal),*) => {
        &[$((offset_of!($ours, $($field).+), size_of_field(|record: &$ours| &record.$($field).+), $theirs)),*]
    };
}

/// The versions of a record from `first` on. CUPTI 11.4 has the first named here of each.
fn versions(stem: &str, first: u32) -> String {
    (first..first + 20)
        .map(|version| format!("CUpti_Activity{stem}{version}"))
        .collect::<Vec<_>>()
        .join(" ")
}

#[rustfmt::skip]
fn records(claims: &mut Claims) {
    claims.layout(&versions("Kernel", 6), fields!(Kernel:
        registers = "registersPerThread", start = "start", end = "end", device = "deviceId",
        context = "contextId", stream = "streamId", grid = "gridX..gridZ", block = "blockX..blockZ",
        static_shared = "staticSharedMemory", dynamic_shared = "dynamicSharedMemory",
        local = "localMemoryPerThread", correlation = "correlationId", name = "name",
        node = "graphNodeId", graph = "graphId"));
    claims.layout(&versions("Kernel", 8), fields!(ClusteredKernel: cluster = "clusterX..clusterZ"));
    let copies = [versions("Memcpy", 4), versions("MemcpyPtoP", 3)];
    claims.layout(&copies.join(" "), fields!(CopyHead:
        direction = "copyKind", from = "srcKind", to = "dstKind", bytes = "bytes", start = "start",
        end = "end", device = "deviceId", context = "contextId"));
    claims.layout(&copies[0], fields!(record::Copy:
        stream = "streamId", correlation = "correlationId", node = "graphNodeId", graph = "graphId"));
    if claims.headers.contains("copyCount") {
        claims.layout(&versions("Memcpy", 6), fields!(BatchedCopy: count = "copyCount"));
    }
    claims.layout(&copies[1], fields!(PeerCopy: peers = "srcDeviceId..dstContextId",
        stream = "streamId", correlation = "correlationId", node = "graphNodeId", graph = "graphId"));
    claims.layout(&versions("Memset", 3), fields!(Memset:
        bytes = "bytes", start = "start", end = "end", device = "deviceId", context = "contextId",
        stream = "streamId", correlation = "correlationId", memory = "memoryKind",
        node = "graphNodeId", graph = "graphId"));
    claims.layout("CUpti_ActivityAPI", fields!(Call:
        function = "cbid", start = "start", end = "end", thread = "threadId",
        correlation = "correlationId", result = "returnValue"));
    claims.layout(&versions("Memory", 2), fields!(Memory:
        operation = "memoryOperationType", memory = "memoryKind", correlation = "correlationId",
        address = "address", bytes = "bytes", time = "timestamp", device = "deviceId"));
    claims.layout(&versions("UnifiedMemoryCounter", 2), fields!(Paging: devices = "srcId..dstId",
        counter = "counterKind", value = "value", start = "start", end = "end", address = "address"));
    claims.layout("CUpti_ActivityUnifiedMemoryCounterConfig", fields!(PagingConfig:
        scope = "scope", counter = "kind", device = "deviceId", is_on = "enable"));
    claims.layout(&versions("Device", 3), fields!(Device:
        memory = "globalMemorySize", multiprocessors = "numMultiprocessors", id = "id", uuid = "uuid",
        capability = "computeCapabilityMajor..computeCapabilityMinor", name = "name",
        visible = "isCudaVisible"));
    claims.layout(&versions("Device", 4), fields!(MigDevice: is_mig = "isMigEnabled", mig_uuid = "migUuid"));
    if claims.headers.contains("isGreenContext") {
        claims.layout(&versions("Context", 2), fields!(Context:
            id = "contextId", is_green = "isGreenContext", multiprocessors = "numMultiprocessors"));
    }
}

#[rustfmt::skip]
fn callbacks(claims: &mut Claims) {
    claims.layout("CUpti_CallbackData Sanitizer_CallbackData", fields!(CallbackData:
        site = "callbackSite", function = "functionName", parameters = "functionParams",
        result = "functionReturnValue", symbol = "symbolName", context = "context"));
    claims.layout("CUpti_CallbackData", fields!(CorrelatedData: correlation = "correlationId"));
    claims.layout(
        "cudaLaunchKernel_v7000_params cudaLaunchKernel_ptsz_v7000_params cudaLaunchCooperativeKernel_v9000_params",
        fields!(RuntimeLaunch: grid = "gridDim", block = "blockDim", shared = "sharedMem"));
    claims.layout("cuLaunchKernel_params cuLaunchCooperativeKernel_params", fields!(DriverLaunch:
        config.grid = "gridDimX..gridDimZ", config.block = "blockDimX..blockDimZ",
        config.shared = "sharedMemBytes", function = "f", stream = "hStream", arguments = "kernelParams"));
    claims.layout("cuLaunchKernelEx_params", fields!(ConfiguredLaunch:
        function = "f", arguments = "kernelParams", extra = "extra"));
    claims.layout("cuLaunchKernel_params", fields!(PlainLaunch: extra = "extra"));
    claims.layout("CUpti_ResourceData", fields!(Resource: context = "context", module = "resourceDescriptor"));
    claims.layout("CUpti_GraphData", fields!(GraphResource: node = "node", original_node = "originalNode"));
    claims.layout("CUpti_ModuleResourceData", fields!(ModuleResource: size = "cubinSize", cubin = "pCubin"));
    claims.layout("CUlaunchConfig", fields!(StreamConfig: stream = "hStream"));
    claims.layout("cudaLaunchConfig_t", fields!(RawLaunchConfig<u64>:
        grid = "gridDim", block = "blockDim", shared = "dynamicSmemBytes"));
    claims.layout("CUlaunchConfig", fields!(RawLaunchConfig<u32>:
        grid = "gridDimX..gridDimZ", block = "blockDimX..blockDimZ", shared = "sharedMemBytes"));
    claims.layout("cudaLaunchKernelExC_v11060_params cuLaunchKernelEx_params", &[(0, 8, "config")]);
}

#[rustfmt::skip]
fn counters(claims: &mut Claims) {
    claims.layout("CUpti_Profiler_Initialize_Params", fields!(Parameters<()>:
        size = "structSize", private = "pPriv"));
    claims.layout("CUpti_Device_GetChipName_Params", fields!(Parameters<ChipName>:
        body.device = "deviceIndex", body.name = "pChipName"));
    claims.layout("CUpti_Profiler_GetCounterAvailability_Params", fields!(Parameters<Availability>:
        body.context = "ctx", body.size = "counterAvailabilityImageSize",
        body.image = "pCounterAvailabilityImage"));
}

/// These also check the size that each call is given.
#[rustfmt::skip]
fn range_profiler(claims: &mut Claims) {
    if !claims.headers.contains("cuptiRangeProfilerEnable") {
        return;
    }
    claims.source += "#include <cupti_profiler_host.h>\n#include <cupti_range_profiler.h>\n";
    macro_rules! parameters {
        ($theirs:literal, $ours:ty: $($field:ident = $name:literal),*) => {{
            let fields = fields!(Parameters<$ours>: $(body.$field = $name),*);
            claims.layout(concat!("CUpti_", $theirs, "_Params"), fields);
            assert_eq!(fields.last().map(|(offset, size, _)| offset + size), Some(Parameters::<$ours>::SIZE));
        }};
    }
    parameters!("Profiler_Host_Initialize", HostStart: kind = "profilerType", chip = "pChipName",
        availability = "pCounterAvailabilityImage", host = "pHostObject");
    parameters!("Profiler_Host_GetBaseMetrics", BaseMetrics: host = "pHostObject", kind = "metricType",
        names = "ppMetricNames", count = "numMetrics");
    parameters!("Profiler_Host_GetMetricProperties", Properties: host = "pHostObject", name = "pMetricName",
        description = "pDescription", kind = "metricType");
    parameters!("Profiler_Host_ConfigAddMetrics", AddMetrics: host = "pHostObject", names = "ppMetricNames",
        count = "numMetrics");
    parameters!("Profiler_Host_GetConfigImageSize", Pair: owner = "pHostObject", answer = "configImageSize");
    parameters!("Profiler_Host_GetConfigImage", Image: owner = "pHostObject", size = "configImageSize",
        image = "pConfigImage");
    parameters!("Profiler_Host_EvaluateToGpuValues", Evaluate: host = "pHostObject", data = "pCounterDataImage",
        size = "counterDataImageSize", range = "rangeIndex", names = "ppMetricNames", count = "numMetrics",
        values = "pMetricValues");
    parameters!("RangeProfiler_Enable", Enable: context = "ctx", profiler = "pRangeProfilerObject");
    parameters!("RangeProfiler_GetCounterDataSize", DataSize: profiler = "pRangeProfilerObject",
        names = "pMetricNames", count = "numMetrics", ranges = "maxNumOfRanges", nodes = "maxNumRangeTreeNodes",
        size = "counterDataSize");
    parameters!("RangeProfiler_CounterDataImage_Initialize", Image: owner = "pRangeProfilerObject",
        size = "counterDataSize", image = "pCounterData");
    parameters!("RangeProfiler_SetConfig", Configure: profiler = "pRangeProfilerObject", size = "configSize",
        image = "pConfig", data_size = "counterDataImageSize", data = "pCounterDataImage", range = "range",
        replay = "replayMode", ranges = "maxRangesPerPass", levels = "numNestingLevels",
        first_level = "minNestingLevel", pass = "passIndex", level = "targetNestingLevel");
    parameters!("RangeProfiler_Stop", Stop: profiler = "pRangeProfilerObject", pass = "passIndex",
        level = "targetNestingLevel", is_done = "isAllPassSubmitted");
    parameters!("RangeProfiler_DecodeData", Pair: owner = "pRangeProfilerObject", answer = "numOfRangeDropped");
}

#[rustfmt::skip]
fn pc_sampling(claims: &mut Claims) {
    use cupti::pc_sampling::*;
    claims.source += "#include <cupti_pcsampling.h>\n";
    claims.layout("CUpti_PCSamplingEnableParams CUpti_PCSamplingDisableParams CUpti_PCSamplingStartParams \
        CUpti_PCSamplingStopParams", fields!(Parameters<usize>: body = "ctx"));
    claims.layout("CUpti_PCSamplingGetNumStallReasonsParams", fields!(Parameters<ReasonCount>:
        body.context = "ctx", body.count = "numStallReasons"));
    claims.layout("CUpti_PCSamplingGetStallReasonsParams", fields!(Parameters<Reasons>: body.context = "ctx",
        body.count = "numStallReasons", body.ids = "stallReasonIndex", body.names = "stallReasons"));
    claims.layout("CUpti_PCSamplingConfigurationInfoParams", fields!(Parameters<Attributes>: body.context = "ctx",
        body.count = "numAttributes", body.attributes = "pPCSamplingConfigurationInfo"));
    claims.layout("CUpti_PCSamplingGetDataParams", fields!(Parameters<Collect>:
        body.context = "ctx", body.batch = "pcSamplingData"));
    claims.layout("CUpti_PCSamplingConfigurationInfo", fields!(Attribute: kind = "attributeType", value = "attributeData"));
    claims.layout("CUpti_PCSamplingData", fields!(Batch: size = "size", capacity = "collectNumPcs",
        count = "totalNumPcs", remaining = "remainingNumPcs", instructions = "pPcData"));
    claims.layout("CUpti_PCSamplingPCData", fields!(SampledInstruction: size = "size", cubin = "cubinCrc",
        offset = "pcOffset", name = "functionName", count = "stallReasonCount", stalls = "stallReason"));
    claims.layout("CUpti_PCSamplingStallReason", fields!(ReasonSamples:
        reason = "pcSamplingStallReasonIndex", samples = "samples"));
    claims.layout("CUpti_GetCubinCrcParams", fields!(Checksum:
        cubin_size = "cubinSize", cubin = "cubin", checksum = "cubinCrc"));
    for (name, value) in [
        ("SAMPLING_PERIOD", SAMPLING_PERIOD), ("STALL_REASON", STALL_REASON), ("COLLECTION_MODE", COLLECTION_MODE),
        ("HARDWARE_BUFFER_SIZE", HARDWARE_BUFFER_SIZE), ("ENABLE_START_STOP_CONTROL", ENABLE_START_STOP_CONTROL),
        ("SAMPLING_DATA_BUFFER", SAMPLING_DATA_BUFFER),
    ] {
        claims.that(&format!("CUPTI_PC_SAMPLING_CONFIGURATION_ATTR_TYPE_{name} == {value}"));
    }
    claims.that(&format!("CUPTI_PC_SAMPLING_COLLECTION_MODE_KERNEL_SERIALIZED == {SERIALIZED}"));
    claims.that(&format!("CUPTI_STALL_REASON_STRING_SIZE == {REASON_SIZE}"));
    // We use it only from the release on that has the range profiler.
    if claims.headers.contains("cuptiRangeProfilerEnable") {
        claims.that(&format!("sizeof(CUpti_PCSamplingPCData) == {}", size_of::<SampledInstruction>()));
        claims.that(&format!("sizeof(CUpti_PCSamplingData) == {}", size_of::<Batch>()));
    }
}

#[rustfmt::skip]
fn sass_metrics(claims: &mut Claims) {
    use cupti::sass_metrics::*;
    if !claims.headers.contains("cuptiSassMetricsEnable") {
        return;
    }
    claims.source += "#include <cupti_sass_metrics.h>\n";
    macro_rules! parameters {
        ($theirs:literal, $ours:ty: $($($field:ident).+ = $name:literal),*) => {{
            let name = concat!("CUpti_SassMetrics", $theirs, "_Params");
            claims.layout(name, fields!(Parameters<$ours>: $(body.$($field).+ = $name),*));
            claims.that(&format!("{name}_STRUCT_SIZE == {}", Parameters::<$ours>::SIZE));
        }};
    }
    parameters!("_GetProperties", Lookup: chip = "pChipName", name = "pMetricName", id = "metric.metricId");
    parameters!("SetConfig", Choose: count = "numOfMetricConfig", metrics = "pConfigs", device = "deviceIndex");
    parameters!("Enable", Patch: context = "ctx", is_lazy = "enableLazyPatching");
    parameters!("Disable", Unpatch: context = "ctx");
    parameters!("GetDataProperties", Sizes: context = "ctx", count = "numOfPatchedInstructionRecords",
        instances = "numOfInstances");
    parameters!("FlushData", Flush: sizes = "ctx..numOfInstances", counts = "pMetricsData");
    claims.layout("CUpti_SassMetrics_Config", fields!(Choice: id = "metricId", granularity = "outputGranularity"));
    claims.layout("CUpti_SassMetrics_InstanceValue", fields!(Value: id = "metricId", value = "value"));
    claims.layout("CUpti_SassMetrics_Data", fields!(Parameters<Count>: body.cubin = "cubinCrc",
        body.function = "functionName", body.offset = "pcOffset", body.values = "pInstanceValues"));
    claims.that(&format!("sizeof(CUpti_SassMetrics_Data) == {}", size_of::<Parameters<Count>>()));
    claims.that(&format!("CUPTI_SASS_METRICS_OUTPUT_GRANULARITY_GPU == {WHOLE_GPU}"));
}

#[rustfmt::skip]
fn graphs(claims: &mut Claims) {
    use warplight_cuda::graph::{DEVICE_LAUNCH, calls::*, nodes::*, run::*};
    if !claims.headers.contains("CU_LAUNCH_ATTRIBUTE_PREFERRED_CLUSTER_DIMENSION") {
        return;
    }
    claims.layout("cuGraphInstantiate_v2_params cuGraphInstantiateWithFlags_params cuGraphInstantiateWithParams_params",
        fields!(Instantiation: executable = "phGraphExec", graph = "hGraph"));
    claims.layout("cuGraphLaunch_params", fields!(Operands<()>: executable = "hGraph", second = "hStream"));
    claims.layout("cuGraphExecUpdate_params cuGraphExecUpdate_v2_params",
        fields!(Operands<()>: executable = "hGraphExec", second = "hGraph"));
    claims.layout("cuGraphNodeSetEnabled_params", fields!(Operands<u32>: second = "hNode", third = "isEnabled"));
    claims.layout("cuGraphExecKernelNodeSetParams_params cuGraphExecKernelNodeSetParams_v2_params \
        cuGraphExecNodeSetParams_params", fields!(Operands<usize>: second = "hNode", third = "nodeParams"));
    claims.layout("cuGraphExecMemcpyNodeSetParams_params", fields!(Operands<usize>: third = "copyParams"));
    claims.layout("cuGraphExecMemsetNodeSetParams_params", fields!(Operands<usize>: third = "memsetParams"));
    claims.layout("CUDA_KERNEL_NODE_PARAMS_v2", fields!(KernelNode: function = "func", config = "gridDimX..sharedMemBytes",
        arguments = "kernelParams", extra = "extra", kernel = "kern", context = "ctx"));
    claims.layout("CUDA_MEMCPY3D_v2", fields!(CopyNode: source_type = "srcMemoryType"));
    claims.layout("CUDA_MEMSET_NODE_PARAMS_v1", fields!(FillNode: address = "dst", pitch = "pitch", value = "value",
        element_size = "elementSize", width = "width", height = "height"));
    claims.layout("CUlaunchAttribute", fields!(Attribute: id = "id", value = "value"));
    claims.layout("CUlaunchConfig", fields!(ConfigWithAttributes: attributes = "attrs", count = "numAttrs"));
    claims.that(&format!("sizeof(CUDA_MEMCPY3D_v2) == {}", size_of::<CopyNode>()));
    claims.that("sizeof(CUgraphEdgeData) == 8");
    claims.that(&format!("CUDA_GRAPH_INSTANTIATE_FLAG_DEVICE_LAUNCH == {DEVICE_LAUNCH}"));
    claims.that(&format!("CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES == {MAX_DYNAMIC_SHARED}"));
    claims.that(&format!("CU_STREAM_NON_BLOCKING == {NON_BLOCKING} && CU_EVENT_DISABLE_TIMING == {UNTIMED}"));
    for (prefix, names, values) in [
        ("CU_GRAPH_NODE_TYPE", "KERNEL MEMCPY MEMSET HOST GRAPH EMPTY WAIT_EVENT EVENT_RECORD",
            &[KERNEL, MEMCPY, MEMSET, HOST, GRAPH, EMPTY, WAIT_EVENT, EVENT_RECORD][..]),
        ("CU_LAUNCH_ATTRIBUTE", "ACCESS_POLICY_WINDOW COOPERATIVE CLUSTER_DIMENSION \
            CLUSTER_SCHEDULING_POLICY_PREFERENCE PREFERRED_CLUSTER_DIMENSION", &LAUNCH_ATTRIBUTES),
        ("CU_FUNC_ATTRIBUTE", "MAX_DYNAMIC_SHARED_SIZE_BYTES PREFERRED_SHARED_MEMORY_CARVEOUT \
            NON_PORTABLE_CLUSTER_SIZE_ALLOWED REQUIRED_CLUSTER_WIDTH REQUIRED_CLUSTER_HEIGHT REQUIRED_CLUSTER_DEPTH \
            CLUSTER_SCHEDULING_POLICY_PREFERENCE", &warplight_cuda::twin::SETTINGS.map(|it| it as u32)),
        ("CU_LAUNCH_ATTRIBUTE", "DEVICE_UPDATABLE_KERNEL_NODE", &[DEVICE_UPDATABLE]),
    ] {
        names.split(' ').zip(values).for_each(|(name, value)| claims.that(&format!("{prefix}_{name} == {value}")));
    }
}

#[rustfmt::skip]
fn probes(claims: &mut Claims) {
    if !claims.headers.contains("sanitizerSetDeviceGraphData") {
        return;
    }
    claims.source += "#include <sanitizer_callbacks.h>\n";
    claims.that(&format!("SANITIZER_CB_DOMAIN_DRIVER_API == {}", sanitizer::DRIVER_CALLS));
    claims.that(&format!("SANITIZER_API_EXIT == {}", CallbackData::EXIT));
    claims.layout("Sanitizer_ResourceModuleData", fields!(sanitizer::Module:
        context = "context", module = "module", size = "cubinSize", cubin = "pCubin"));
    claims.layout("Sanitizer_LaunchData", fields!(sanitizer::Launch:
        stream = "hStream", module = "module", function = "function", name = "functionName", launch = "hLaunch"));
    claims.that(&format!("SANITIZER_INSTRUCTION_WARPGROUP_MMA_ASYNC == {}", sanitizer::WGMMA));
    claims.that(&format!("SANITIZER_INSTRUCTION_TENSOR_CORE_BARRIER == {}", sanitizer::TCGEN05_COMMIT));
    claims.that(&format!("CU_DEV_RESOURCE_TYPE_SM == {}", queries::SM_RESOURCE));
    claims.that(&format!("sizeof(CUdevResource) == {}", size_of::<queries::DeviceResource>()));
    claims.that(&format!("offsetof(CUdevResource, sm.smCount) == {}", offset_of!(queries::DeviceResource, multiprocessors)));
    let events = [
        ("RESOURCE", "CONTEXT_DESTROY_STARTING", sanitizer::CONTEXT_ENDING),
        ("RESOURCE", "MODULE_LOADED", sanitizer::MODULE_LOADED),
        ("RESOURCE", "MODULE_UNLOAD_STARTING", sanitizer::MODULE_UNLOADING),
        ("LAUNCH", "BEGIN", sanitizer::LAUNCH_BEGINNING),
    ];
    for (domain, event, ids) in events {
        claims.that(&format!("SANITIZER_CB_DOMAIN_{domain} == {} && SANITIZER_CBID_{domain}_{event} == {}", ids.domain, ids.id));
    }
    let attributes = [
        ("CU_FUNC_ATTRIBUTE", "NUM_REGS SHARED_SIZE_BYTES LOCAL_SIZE_BYTES", &queries::KERNEL_ATTRIBUTES[..]),
        ("CU_POINTER_ATTRIBUTE", "MEMORY_TYPE IS_MANAGED DEVICE_ORDINAL", &queries::POINTER_ATTRIBUTES),
        ("CU_POINTER_ATTRIBUTE", "RANGE_START_ADDR RANGE_SIZE", &queries::RANGE_ATTRIBUTES),
        ("CU_DEVICE_ATTRIBUTE", "COMPUTE_CAPABILITY_MAJOR COMPUTE_CAPABILITY_MINOR MULTIPROCESSOR_COUNT \
            MEMORY_CLOCK_RATE GLOBAL_MEMORY_BUS_WIDTH INTEGRATED L2_CACHE_SIZE MAX_SHARED_MEMORY_PER_MULTIPROCESSOR CLOCK_RATE", &queries::DEVICE_ATTRIBUTES),
    ];
    for (prefix, names, values) in attributes {
        names.split(' ').zip(values).for_each(|(name, value)| claims.that(&format!("{prefix}_{name} == {value}")));
    }
}

#[rustfmt::skip]
fn nvtx_payloads(claims: &mut Claims) {
    if !claims.headers.contains("nvtxRangePopPayload") {
        return;
    }
    claims.source += "#include <nvtx3/nvToolsExtPayload.h>\n";
    claims.layout("nvtxExtModuleInfo_t", fields!(Extension:
        id = "moduleId", compatibility = "compatId", segment_count = "segmentsCount", segments = "segments"));
    claims.layout("nvtxExtModuleSegment_t", fields!(Segment: slot_count = "slotCount", slots = "functionSlots"));
    claims.layout("nvtxPayloadData_t", fields!(Payload: schema = "schemaId", size = "size", bytes = "payload"));
    claims.layout("nvtxPayloadSchemaAttr_t", fields!(SchemaAttributes:
        mask = "fieldMask", name = "name", kind = "type", entries = "entries", entry_count = "numEntries",
        max_alignment = "packAlign", id = "schemaId"));
    claims.layout("nvtxPayloadSchemaEntry_t", fields!(SchemaEntry:
        flags = "flags", kind = "type", name = "name", length = "arrayOrUnionDetail", offset = "offset"));
    for (name, value) in [
        ("sizeof(nvtxPayloadData_t)", size_of::<Payload>() as u64),
        ("sizeof(nvtxPayloadSchemaEntry_t)", size_of::<SchemaEntry>() as u64),
        ("(uint32_t)NVTX_PAYLOAD_TYPE_EXT", EventAttributes::STRUCTS.into()),
        ("NVTX_EXT_PAYLOAD_MODULEID", Extension::PAYLOAD.into()),
        ("NVTX_EXT_PAYLOAD_COMPATID", Extension::PAYLOAD_VERSIONS[1].into()),
        ("NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NAME", SchemaAttributes::HAS_NAME),
        ("NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ENTRIES", SchemaAttributes::HAS_ENTRIES),
        ("NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_NUM_ENTRIES", SchemaAttributes::HAS_ENTRY_COUNT),
        ("NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_ALIGNMENT", SchemaAttributes::HAS_ALIGNMENT),
        ("NVTX_PAYLOAD_SCHEMA_ATTR_FIELD_SCHEMA_ID", SchemaAttributes::HAS_ID),
        ("NVTX_PAYLOAD_SCHEMA_ID_DYNAMIC_START", SchemaAttributes::FIRST_DYNAMIC_ID),
        ("NVTX_PAYLOAD_ENTRY_FLAG_POINTER", SchemaEntry::POINTER),
        ("NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_FIXED_SIZE", SchemaEntry::FIXED_SIZE),
        ("NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_ZERO_TERMINATED", SchemaEntry::ZERO_TERMINATED),
        ("NVTX_PAYLOAD_ENTRY_FLAG_ARRAY_LENGTH_INDEX", SchemaEntry::LENGTH_INDEX),
        ("NVTX_PAYLOAD_ENTRY_FLAG_EVENT_MESSAGE", SchemaEntry::MESSAGE),
        ("NVTX_PAYLOAD_ENTRY_TYPE_CSTRING", SchemaEntry::STRING),
        ("NVTX_PAYLOAD_ENTRY_TYPE_CSTRING_UTF32", SchemaEntry::UTF32),
        ("NVTX_PAYLOAD_ENTRY_TYPE_NVTX_REGISTERED_STRING_HANDLE", SchemaEntry::REGISTERED_STRING),
    ] {
        claims.that(&format!("{name} == {value}ull"));
    }
}

#[rustfmt::skip]
fn nvtx(claims: &mut Claims) {
    claims.layout("NvtxExportTableCallbacks", fields!(Callbacks: slots = "GetModuleFunctionTable"));
    claims.layout("nvtxEventAttributes_v2", fields!(EventAttributes:
        payload_kind = "payloadType", payload_count = "reserved0", payloads = "payload",
        message.kind = "messageType", message.value = "message"));
    claims.layout("nvtxResourceAttributes_v0", fields!(ResourceAttributes:
        kind = "identifierType", identifier = "identifier", message.kind = "messageType",
        message.value = "message"));
}

fn constants(claims: &mut Claims) {
    let constants = [
        ("CUPTI_ACTIVITY_KIND_MEMCPY", Kind::MEMCPY.0),
        ("CUPTI_ACTIVITY_KIND_MEMSET", Kind::MEMSET.0),
        ("CUPTI_ACTIVITY_KIND_DRIVER", Kind::DRIVER.0),
        ("CUPTI_ACTIVITY_KIND_RUNTIME", Kind::RUNTIME.0),
        ("CUPTI_ACTIVITY_KIND_DEVICE", Kind::DEVICE.0),
        ("CUPTI_ACTIVITY_KIND_CONTEXT", Kind::CONTEXT.0),
        ("CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL", Kind::CONCURRENT_KERNEL.0),
        ("CUPTI_ACTIVITY_KIND_MEMCPY2", Kind::MEMCPY2.0),
        ("CUPTI_ACTIVITY_KIND_MEMORY2", Kind::MEMORY2.0),
        ("CUPTI_ACTIVITY_KIND_UNIFIED_MEMORY_COUNTER", Kind::UNIFIED_MEMORY.0),
        (
            "CUPTI_ACTIVITY_UNIFIED_MEMORY_COUNTER_SCOPE_PROCESS_ALL_DEVICES",
            PagingConfig::ALL_DEVICES,
        ),
        ("CUPTI_ACTIVITY_MEMORY_OPERATION_TYPE_RELEASE", Memory::RELEASE),
        ("CUPTI_ACTIVITY_ATTR_ZEROED_OUT_ACTIVITY_BUFFER", cupti::ZEROED_BUFFERS),
        ("CUPTI_ACTIVITY_THREAD_ID_TYPE_SYSTEM", cupti::SYSTEM_THREAD_IDS),
        ("CUPTI_ACTIVITY_FLAG_FLUSH_FORCED", Flush::Forced as u32),
        ("CUPTI_CB_DOMAIN_DRIVER_API", Api::Driver as u32),
        ("CUPTI_CB_DOMAIN_RUNTIME_API", Api::Runtime as u32),
        ("CUPTI_CB_DOMAIN_RESOURCE", cupti::CONTEXT_ENDING.domain),
        ("CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING", cupti::CONTEXT_ENDING.id),
        ("CUPTI_CBID_RESOURCE_MODULE_LOADED", cupti::MODULE_LOADED.id),
        ("CUPTI_CBID_RESOURCE_GRAPHNODE_CREATED", cupti::NODE_CREATED.id),
        ("CUPTI_CBID_RESOURCE_GRAPHNODE_CLONED", cupti::NODE_CLONED.id),
        ("CUPTI_AutoRange", range_profiler::EACH_KERNEL),
        ("CUPTI_KernelReplay", range_profiler::KERNEL_REPLAY),
        ("CU_MEMORYTYPE_HOST", queries::MEMORY_TYPES[0]),
        ("CU_MEMORYTYPE_DEVICE", queries::MEMORY_TYPES[1]),
        ("CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS", queries::PAGEABLE_ACCESS as u32),
        ("CUDA_ERROR_STREAM_CAPTURE_INVALIDATED", queries::CAPTURE_ENDINGS[1]),
        ("CUDA_ERROR_STREAM_CAPTURE_UNJOINED", queries::CAPTURE_ENDINGS[2]),
        ("CU_LAUNCH_PARAM_END_AS_INT", arguments::EXTRA_KEYS[0] as u32),
        ("CU_LAUNCH_PARAM_BUFFER_POINTER_AS_INT", arguments::EXTRA_KEYS[1] as u32),
        ("CU_LAUNCH_PARAM_BUFFER_SIZE_AS_INT", arguments::EXTRA_KEYS[2] as u32),
        ("CUPTI_API_EXIT", CallbackData::EXIT),
        ("NVTX_ETID_CALLBACKS", nvtx::CALLBACKS),
        ("NVTX_CB_MODULE_CORE", Module::CORE.0),
        ("NVTX_CB_MODULE_CORE2", Module::CORE2.0),
        ("NVTX_CB_MODULE_CUDA", Module::CUDA.0),
        ("NVTX_CB_MODULE_CUDART", Module::CUDART.0),
        ("NVTX_MESSAGE_TYPE_ASCII", Message::ASCII as u32),
        ("NVTX_MESSAGE_TYPE_UNICODE", Message::WIDE as u32),
        ("NVTX_MESSAGE_TYPE_REGISTERED", Message::REGISTERED as u32),
        ("NVTX_NO_PUSH_POP_TRACKING", nvtx::NO_PUSH_POP_TRACKING as u32),
        ("NVTX_RESOURCE_TYPE_GENERIC_THREAD_NATIVE", ResourceAttributes::THREAD),
        ("NVTX_RESOURCE_TYPE_CUDA_DEVICE", ResourceAttributes::DRIVER_DEVICE),
        ("NVTX_RESOURCE_TYPE_CUDA_CONTEXT", ResourceAttributes::DRIVER_CONTEXT),
        ("NVTX_RESOURCE_TYPE_CUDA_STREAM", ResourceAttributes::DRIVER_STREAM),
        ("NVTX_RESOURCE_TYPE_CUDART_DEVICE", ResourceAttributes::RUNTIME_DEVICE),
        ("NVTX_RESOURCE_TYPE_CUDART_STREAM", ResourceAttributes::RUNTIME_STREAM),
    ];
    // The results after 42 are newer than CUPTI 11.8.
    let is_old = !claims.headers.contains("CUPTI_ERROR_MIG_DEVICE_NOT_SUPPORTED");
    let cuptis = cupti::RESULTS.iter().filter(|(code, _)| !is_old || !(43..999).contains(code));
    let results = cuptis.chain(driver::RESULTS).map(|&(code, name)| (name, code));
    for (name, value) in constants.into_iter().chain(results) {
        claims.that(&format!("unsigned({name}) == {value}u"));
    }
    let per_thread = "CUPTI_ACTIVITY_ATTR_PER_THREAD_ACTIVITY_BUFFER";
    if claims.headers.contains(per_thread) {
        claims.that(&format!("{per_thread} == {}", cupti::PER_THREAD_BUFFERS));
    }
}

fn matching(root: &Path, pattern: &str) -> impl Iterator<Item = std::path::PathBuf> {
    glob::glob(root.join(pattern).to_str().unwrap()).unwrap().flatten()
}

#[test]
#[ignore = "needs NVIDIA's headers, in WARPLIGHT_CUDA_HEADERS"]
fn our_declarations_match_the_headers() {
    for release in std::env::split_paths(&std::env::var_os("WARPLIGHT_CUDA_HEADERS").unwrap()) {
        let read = |header| String::from_utf8_lossy(&std::fs::read(header).unwrap()).into_owned();
        let includes = [
            "cstddef",
            "cupti.h",
            "cupti_profiler_target.h",
            "cupti_target.h",
            "nvtx3/nvToolsExtCuda.h",
            "nvtx3/nvToolsExtCudaRt.h",
        ];
        let mut claims = Claims {
            source: includes.map(|header| format!("#include <{header}>\n")).concat(),
            headers: matching(&release, "nvidia/**/*.h").map(read).collect(),
        };
        [
            records,
            probes,
            callbacks,
            counters,
            range_profiler,
            pc_sampling,
            sass_metrics,
            graphs,
            nvtx,
            nvtx_payloads,
            constants,
        ]
        .iter()
        .for_each(|add| add(&mut claims));

        let mut compiler = Command::new("c++");
        compiler.args(["-fsyntax-only", "-w", "-xc++", "-"]).stdin(Stdio::piped());
        compiler.args(
            matching(&release, "nvidia/**/include").map(|folder| format!("-I{}", folder.display())),
        );
        let mut compiler = compiler.spawn().unwrap();
        compiler.stdin.take().unwrap().write_all(claims.source.as_bytes()).unwrap();
        assert!(compiler.wait().unwrap().success(), "see the errors for {}", release.display());
        println!(
            "{}: {} claims hold",
            release.display(),
            claims.source.matches("static_assert").count()
        );
    }
}
