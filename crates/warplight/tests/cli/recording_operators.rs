//! What the agent records of PyTorch's operators and of graphs' nodes.
//!
//! The tests named `torch_…` run real builds of PyTorch on the CPU, which `.ci/run torch` installs.

use std::collections::{BTreeSet, HashMap};
use std::{env, fs};

use warplight_format::{Action, Decoder, Events, OperatorKind, Recording};

use crate::sandbox::{Sandbox, problems, rows, source};

/// An operator, a module or anything else that was pushed.
#[derive(Clone, Debug, Default)]
struct Pushed {
    kind: OperatorKind,
    name: String,
    inputs: String,
    sequence: u64,
    /// Its own label and those of all that it is under, from the outermost.
    nest: String,
    /// The innermost line of `torch_cases.py` in its stack.
    line: Option<u64>,
    thread: u32,
    start: u64,
    end: u64,
}

struct Run {
    stdout: String,
    segments: Vec<Events>,
    pushed: Vec<Pushed>,
}

impl Run {
    /// Reads `run.warp`, in which pushes and pops must pair up.
    fn read(sandbox: &Sandbox, stdout: String) -> Self {
        let recording = Recording::open(fs::read(sandbox.path("run.warp")).unwrap()).unwrap();
        let read = |entry| {
            let mut events = Events::default();
            recording.read(entry, &mut Decoder::default(), &mut events).map(|_| events).ok()
        };
        let segments: Vec<_> = recording.entries().iter().map(read).map(Option::unwrap).collect();
        let mut pushed: Vec<Pushed> = Vec::new();
        let mut threads: HashMap<u32, Vec<usize>> = HashMap::new();
        for events in &segments {
            for call in &events.operator_calls {
                let open = threads.entry(call.thread).or_default();
                if call.action == Action::POP {
                    pushed[open.pop().expect("a pop has its push")].end = call.time;
                    continue;
                }
                assert_eq!(call.action, Action::PUSH);
                let signature = events.signatures[call.signature as usize];
                let [name, path, inputs] = [signature.name, signature.path, signature.inputs]
                    .map(|id| events.strings[id].to_owned());
                let label = match signature.kind {
                    OperatorKind::MODULE => format!("{name}({path})"),
                    OperatorKind::KERNEL => "kernel".to_owned(),
                    _ => name.clone(),
                };
                let frame = |stack: u32| events.frames.get(stack.checked_sub(1)? as usize);
                let line =
                    std::iter::successors(frame(signature.stack), |inner| frame(inner.caller))
                        .find(|frame| events.strings[frame.file].ends_with("torch_cases.py"));
                let outer = open.last().map(|&outer| format!("{} > ", pushed[outer].nest));
                open.push(pushed.len());
                pushed.push(Pushed {
                    kind: signature.kind,
                    name,
                    inputs,
                    sequence: call.sequence,
                    nest: outer.unwrap_or_default() + &label,
                    line: line.map(|frame| frame.position),
                    thread: call.thread,
                    start: call.time,
                    end: 0,
                });
            }
        }
        assert!(threads.values().all(Vec::is_empty), "a push has no pop");
        Self { stdout, segments, pushed }
    }

    fn count(&self, name: &str) -> usize {
        self.pushed.iter().filter(|pushed| pushed.name == name).count()
    }

    /// The first whose nest ends so.
    #[track_caller]
    fn find(&self, nest: &str) -> &Pushed {
        let all = || self.pushed.iter().map(|pushed| &pushed.nest).collect::<BTreeSet<_>>();
        let found = self.pushed.iter().find(|pushed| pushed.nest.ends_with(nest));
        found.unwrap_or_else(|| panic!("{nest} is not among {:#?}", all()))
    }

    fn switches(&self) -> Vec<bool> {
        let switches = self.segments.iter().flat_map(|events| &events.operator_switches);
        switches.map(|switch| switch.is_on).collect()
    }
}

const OPTIMIZER: &str = "Optimizer.step#AdamW.step";

/// Runs a test with each Python that `WARPLIGHT_TEST_TORCHES` lists, with colons between.
fn with_each_torch(test: impl Fn(&Torch<'_>)) {
    let pythons = env::var("WARPLIGHT_TEST_TORCHES").expect("`.ci/run torch` sets this");
    for python in pythons.split_terminator(':') {
        eprintln!("With {python}");
        let sandbox = Sandbox::new();
        sandbox.install("torch_kernels", "lib/libtorch_kernels.so");
        test(&Torch { python, sandbox });
    }
}

struct Torch<'a> {
    python: &'a str,
    sandbox: Sandbox,
}

impl Torch<'_> {
    fn script() -> String {
        source("programs/torch_cases.py", []).0
    }

    fn record(&self, options: &str, case: &str) -> Run {
        let line = format!("{options} -fo run.warp {} {} {case}", self.python, Self::script());
        let finished = self.sandbox.warplight(&line);
        finished.assert_exit(0, &[]);
        Run::read(&self.sandbox, finished.stdout)
    }

    /// Records a case, which must print what it does without warplight.
    fn record_unchanged(&self, options: &str, case: &str) -> Run {
        let alone = self.sandbox.run_program(self.python, &format!("{} {case}", Self::script()));
        let run = self.record(options, case);
        assert!(!alone.stdout.is_empty() && run.stdout == alone.stdout, "{}", alone.stderr);
        run
    }
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_training_is_unchanged_and_its_first_four_steps_have_operators() {
    let (_, [head, raw]) = source("programs/torch_cases.py", ["# the head", "# outside any"]);
    with_each_torch(|torch| {
        let run = torch.record_unchanged("", "train");
        assert_eq!((run.switches(), run.count(OPTIMIZER)), (vec![true, false], 4));
        assert_eq!(problems(&torch.sandbox.report("")), [""; 0]);

        let mlp = "Model() > Block(layers.1) > Sequential(layers.1.mlp)";
        let product =
            run.find(&format!("{mlp} > Linear(layers.1.mlp.2) > aten::linear > aten::addmm"));
        assert_eq!(product.inputs, "f32[16];f32[24,24];f32[24,16]{1,24};=1;=1");
        let is_its_node = |node: &&Pushed| {
            node.kind == OperatorKind::BACKWARD && node.sequence == product.sequence
        };
        assert_eq!(run.pushed.iter().find(is_its_node).unwrap().name, "AddmmBackward0");

        let heads = "f32[4,2,6,8]{96,8,16,1}";
        let attention = &run.find("Block(layers.0) > aten::scaled_dot_product_attention").inputs;
        assert!(
            attention.starts_with(&format!("{heads};{heads};{heads};;=0.0;=true;")),
            "{attention}"
        );
        let convolution = "f32[4,6,16];f32[4,3,3];f32[4];=[2];=[0];=[1];=false;=[0];=2";
        assert_eq!(run.find("aten::conv1d > aten::convolution").inputs, convolution);
        let backward = &run.find("ConvolutionBackward0 > aten::convolution_backward").inputs;
        assert!(backward.ends_with(";=2;=[1,1,1]"), "{backward}");

        assert_eq!(run.find("Model() > Conv1d(head) > aten::conv1d").line, Some(head as u64));
        assert_eq!(run.find("Model() > Block(layers.1) > kernel").line, Some(raw as u64));
        assert_eq!(run.count(""), 8, "only launches outside operators get a row");
        run.find(&format!("{OPTIMIZER} > aten::addcdiv_"));
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_a_model_that_runs_in_the_optimizers_closure_pays_for_as_few_steps() {
    with_each_torch(|torch| {
        let run = torch.record("", "in_closure");
        assert_eq!((run.switches(), run.count(OPTIMIZER)), (vec![true, false], 5));
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_operators_can_be_had_for_all_steps_or_for_none() {
    with_each_torch(|torch| {
        let all = torch.record_unchanged("--operators all", "train");
        assert_eq!((all.switches(), all.count(OPTIMIZER)), (vec![], 12));
        let off = torch.record("--operators off", "train");
        assert_eq!((off.switches(), off.pushed.len()), (vec![], 0));
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_tensors_of_every_kind_are_read_or_left_blank() {
    with_each_torch(|torch| {
        let run = torch.record("", "odd_inputs");
        for (name, inputs) in [
            ("aten::clamp", "bf16[1,3,1,2,1,2]{12,2,6,6,2,1};=-0.5;=7"),
            ("aten::cat", "(i64[2] i64[3]);=0"),
            ("aten::gt", "f32[3,4]{1,0};=true"),
            ("aten::neg", ""),
            ("aten::relu", ""),
        ] {
            assert_eq!(run.find(name).inputs, inputs, "{name}");
        }
        assert_eq!(run.count("aten::tan"), 0, "a tensor without data launches nothing");
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_a_layer_that_is_recomputed_keeps_its_path() {
    with_each_torch(|torch| {
        let run = torch.record("--operators all", "recomputed");
        for pass in ["CheckpointFunction", "CheckpointFunctionBackward"] {
            run.find(&format!(
                "again > {pass} > Block(layers.1) > LayerNorm(layers.1.norm) > aten::layer_norm"
            ));
        }
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_compiling_is_unchanged() {
    with_each_torch(|torch| {
        let run = torch.record_unchanged("", "compiled");
        assert_eq!((run.switches(), run.count("CompiledFunctionBackward")), (vec![true, false], 3));
        let mut gradients = run.pushed.iter().filter(|pushed| pushed.name == "aten::gelu_backward");
        assert!(
            gradients.all(|real| real.inputs.starts_with("f32[4,6,24];")),
            "tracing is left out"
        );
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_its_own_profiler_sees_what_it_does_alone() {
    with_each_torch(|torch| {
        let run = torch.record_unchanged("--operators all", "own_profiler");
        assert!(run.stdout.contains("aten::addmm") && run.count(OPTIMIZER) == 2);
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_tracing_resumes_after_each_session_of_its_own_profiler() {
    with_each_torch(|torch| {
        let run = torch.record_unchanged("", "own_tracing");
        assert_eq!(run.stdout, "7\n7\n");
        let report = torch.sandbox.report("");
        let kernels = rows(&report, "kernels", "name calls");
        let ours: Vec<_> = kernels.iter().filter(|row| !row.contains("_kernel")).collect();
        assert_eq!(ours, ["after 10", "before 3"]);
        // From 2.5 on, CUPTI is left counting the processor's cycles.
        for kernel in report["kernels"].as_array().unwrap() {
            assert!((900..1100).contains(&kernel["max_ns"].as_u64().unwrap()), "{kernel}");
        }
        run.find("Model() > Conv1d(head) > aten::conv1d");
        assert_eq!(problems(&report), ["paused", "resumed"]);
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_lends_its_callbacks_so_that_windows_follow_its_own_profiler() {
    with_each_torch(|torch| {
        for options in ["--capture-range cuda", "--capture-range cuda --api all"] {
            torch.record_unchanged(options, "windows_after_own_tracing");
            let report = torch.sandbox.report("");
            assert_eq!(rows(&report, "kernels", "name calls"), ["inside 20"]);
            assert_eq!(rows(&report, "copies", "kind calls"), ["HtoD 20"]);
        }
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_forks_and_threads_go_on_while_operators_are_switched() {
    with_each_torch(|torch| {
        // In a pause, each capture switches them on and off.
        let run = torch.record_unchanged("--paused", "company");
        assert_eq!((run.switches().len(), run.count(OPTIMIZER)), (80, 40));
        assert_eq!(run.pushed.iter().map(|pushed| pushed.thread).collect::<BTreeSet<_>>().len(), 4);
        torch.record_unchanged("--operators all", "company");
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_kernels_that_no_window_has_seen_open_another() {
    with_each_torch(|torch| {
        let run = torch.record("", "new_phase");
        assert_eq!((&run.switches()[..3], run.count(OPTIMIZER)), (&[true, false, true][..], 4));
        run.find("aten::tanh");
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_may_be_imported_after_cuda_has_started() {
    with_each_torch(|torch| {
        let line = format!("-o run.warp {} {} imported_late", torch.python, Torch::script());
        let mut running = torch.sandbox.start(&line);
        torch
            .sandbox
            .wait_for_report(|_| !Run::read(&torch.sandbox, String::new()).switches().is_empty());
        running.send_line();
        running.finish().assert_exit(0, &[]);
        assert_eq!(Run::read(&torch.sandbox, String::new()).count(OPTIMIZER), 1);
    });
}

#[test]
#[ignore = "needs PyTorch"]
fn torch_a_graph_that_is_captured_in_a_pause_has_its_operators() {
    with_each_torch(|torch| {
        let run = torch.record("--capture-range cuda", "graph");
        let nodes = run.segments.iter().flat_map(|events| &events.graph_nodes);
        let owners = nodes.filter(|node| node.graph == 1).map(|node| {
            let is_open = |pushed: &&Pushed| (pushed.start..pushed.end).contains(&node.time);
            run.pushed.iter().rfind(is_open).unwrap().nest.as_str()
        });
        let owners: Vec<_> = owners.collect();
        assert!(owners.contains(&"Block() > kernel"), "{owners:#?}");
        assert!(
            owners.contains(&"Block() > Sequential(mlp) > GELU(mlp.1) > aten::gelu"),
            "{owners:#?}"
        );
        // The second window is that of the first launches.
        assert_eq!(run.switches(), [true, false, true, false]);
    });
}

#[test]
fn a_pytorch_that_cannot_be_verified_is_left_alone() {
    let sandbox = Sandbox::new();
    sandbox.install("python", "lib/libtorch_cpu.so");
    let is_noted = |report: &_| problems(report).contains(&"no-operators".to_owned());
    let report = sandbox.profile_until("load libtorch_cpu.so init launch k 3", is_noted, "");
    assert_eq!((&report["kernels"][0]["calls"], &report["complete"]), (&3.into(), &true.into()));
    assert!(report["problems"][0]["evidence"][0].as_str().unwrap().contains("addGlobalCallback"));
}

#[test]
fn each_node_of_a_graph_leads_to_the_moment_of_its_capture() {
    let words = "init begin-capture launch a 1 push inner launch b 1 pop end-capture";
    let nodes = |options: &str| {
        let sandbox = Sandbox::new();
        sandbox.warplight(&format!("{options} -o run.warp ./app {words}"));
        let segments = Run::read(&sandbox, String::new()).segments;
        let ends = segments.iter().flat_map(|events| &events.annotations).map(|end| end.time);
        let ends: Vec<_> = ends.collect();
        let rows = segments.iter().flat_map(|events| &events.graph_nodes).map(|row| {
            let origin = format!("{}.{}", row.original_graph, row.original_node);
            let range = if (ends[0]..ends[1]).contains(&row.time) { " inner" } else { "" };
            let stack = if row.stack == 0 { "" } else { " stack" };
            format!("{}.{} from {origin}{range}{stack}", row.graph, row.node)
        });
        rows.filter(|row| !row.starts_with('2') || row.contains("from 1")).collect::<Vec<_>>()
    };
    assert_eq!(nodes(""), ["1.0 from 0.0", "1.1 from 0.0 inner", "2.0 from 1.0", "2.1 from 1.1"]);
    assert_eq!(nodes("--stacks")[1..3], ["1.1 from 0.0 inner stack", "2.0 from 1.0"]);
    assert_eq!(nodes("--operators off"), [""; 0]);
}
