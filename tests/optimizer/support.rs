use std::fs;
use std::process::Command;

use ptx_opt::syntax::Module;
use ptx_opt::verify::{Settings, Verdict, verify};
use ptx_opt::{Optimizer, Options, RuleFile, validate};

/// The tests' two-instruction rule: `max` with 0, then `min` with 1.
pub const SATURATE: &str = "minmax/saturate";

/// A kernel around some statements. It loads `%a %b %c %d %e` (32 bits), `%x %y %w` (64), `%h %g` (16) and the
/// predicates `%p %q`, and stores `%d %e %w %g`. `%t0..`, `%u0..`, `%k0..` and `%v0..` are spare registers of 32, 64,
/// 16 and 1 bits.
#[derive(Clone, Default)]
pub struct Kernel {
    version: &'static str,
    target: &'static str,
    globals: &'static str,
    directives: &'static str,
    options: Options,
}

pub fn kernel(version: &'static str, target: &'static str) -> Kernel {
    Kernel { version, target, ..Kernel::default() }
}

pub fn sm_90() -> Kernel {
    kernel("8.4", "sm_90")
}

impl Kernel {
    pub fn after(self, globals: &'static str) -> Self {
        Self { globals, ..self }
    }

    pub fn launched(self, directives: &'static str) -> Self {
        Self { directives, ..self }
    }

    pub fn with(self, options: Options) -> Self {
        Self { options, ..self }
    }

    pub fn approximate(self) -> Self {
        self.with(Options { allow_approx: true, ..Options::default() })
    }

    pub fn module(&self, body: &str) -> String {
        let Self { version, target, globals, directives, .. } = self;
        format!(
            ".version {version}\n.target {target}\n.address_size 64\n{globals}
.visible .entry test(.param .u64 data) {directives} {{
.reg .b32 %a, %b, %c, %d, %e, %t<12>; .reg .b64 %at, %x, %y, %w, %u<8>; .reg .b16 %h, %g, %k<8>;
.reg .pred %p, %q, %v<4>;
ld.param.u64 %at, [data];
ld.global.v4.b32 {{%a, %b, %c, %d}}, [%at]; ld.global.v2.b64 {{%x, %y}}, [%at+16]; ld.global.b64 %w, [%at+32];
ld.global.v2.b16 {{%h, %g}}, [%at+40]; ld.global.b32 %e, [%at+44]; ld.global.v2.b32 {{%t0, %t1}}, [%at+48];
setp.lt.s32 %p, %t0, 0; setp.lt.s32 %q, %t1, 0;
{BEGIN}{body}{END}
st.global.v2.b32 [%at+64], {{%d, %e}}; st.global.b64 [%at+72], %w; st.global.b16 [%at+80], %g;
ret;
}}
"
        )
    }

    #[track_caller]
    pub fn optimize(&self, body: &str) -> Outcome {
        optimize(self.module(body), &self.options)
    }

    /// Checks that a rule, or one of a group, rewrites the statements.
    #[track_caller]
    pub fn fires(&self, rule: &str, body: &str) -> Outcome {
        let outcome = self.optimize(body);
        assert!(outcome.has_fired(rule), "{rule} left\n{body}\nas\n{}", outcome.body());
        outcome
    }

    #[track_caller]
    pub fn spares(&self, rule: &str, body: &str) -> Outcome {
        let outcome = self.optimize(body);
        assert!(!outcome.has_fired(rule), "{rule} made\n{}\nof\n{body}", outcome.body());
        outcome
    }

    /// Checks that no rule touches the statements.
    #[track_caller]
    pub fn keeps(&self, body: &str) {
        assert_eq!(self.optimize(body).body(), body);
    }

    /// Checks that the rule fires with `harmless` in place of `HERE`, and with none of the `hazards`.
    #[track_caller]
    pub fn stops(&self, rule: &str, frame: &str, harmless: &str, hazards: &[&str]) {
        self.fires(rule, &frame.replace("HERE", harmless));
        for hazard in hazards {
            self.spares(rule, &frame.replace("HERE", hazard));
        }
    }
}

const BEGIN: &str = "// begin\n";
const END: &str = "\n// end";

pub struct Outcome {
    pub text: String,
    fired: Vec<String>,
}

impl Outcome {
    pub fn has_fired(&self, rule: &str) -> bool {
        self.fired.iter().any(|name| name == rule || name.split('/').next() == Some(rule))
    }

    /// What became of a [`Kernel`]'s statements.
    pub fn body(&self) -> &str {
        self.text.split_once(BEGIN).unwrap().1.split_once(END).unwrap().0
    }

    #[track_caller]
    pub fn has(self, text: &str) -> Self {
        assert!(self.text.contains(text), "expected `{text}` in\n{}", self.text);
        self
    }

    #[track_caller]
    pub fn lacks(self, text: &str) -> Self {
        assert!(!self.text.contains(text), "expected no `{text}` in\n{}", self.text);
        self
    }
}

/// Optimizes a module that ptxas accepts, and checks all that holds of every output.
#[track_caller]
pub fn optimize(source: impl AsRef<[u8]>, options: &Options) -> Outcome {
    let source = source.as_ref();
    assemble(source);
    let outcome = optimize_unassembled(source, options);
    if outcome.text.as_bytes() != source {
        assemble(outcome.text.as_bytes());
    }
    outcome
}

/// Like [`optimize`], for PTX that this ptxas does not know.
#[track_caller]
pub fn optimize_unassembled(source: &[u8], options: &Options) -> Outcome {
    let optimizer = Optimizer::new(options).unwrap();
    let optimized = optimizer.optimize(source).unwrap();
    let fired = optimized.edits().flat_map(|edit| &edit.fired).map(|&id| optimizer.rule(id).name().into()).collect();
    let text = String::from_utf8(optimized.to_vec()).unwrap();
    assert_eq!(validate(text.as_bytes()), Ok(()), "{text}");
    assert!(!optimizer.optimize(text.as_bytes()).unwrap().is_changed(), "a second run changes\n{text}");
    if !options.allow_approx {
        for finding in verify(source, text.as_bytes(), Settings::default()).unwrap() {
            assert!(!matches!(finding.verdict, Verdict::Mismatch { .. }), "{finding:?} in\n{text}");
        }
    }
    Outcome { text, fired }
}

/// The default rules' output, with no check.
#[track_caller]
pub fn output(source: impl AsRef<[u8]>) -> Vec<u8> {
    Optimizer::new(&Options::default()).unwrap().optimize(source.as_ref()).unwrap().to_vec()
}

pub fn with_rules(text: &str) -> Options {
    Options { rule_files: vec![RuleFile { name: "mine.rules".into(), text: text.into() }], ..Options::default() }
}

pub fn selecting(names: &[&str]) -> Options {
    Options { select: names.iter().map(|&name| name.into()).collect(), ..Options::default() }
}

#[track_caller]
pub fn assemble(module: &[u8]) {
    let target = Module::parse(module).unwrap().platform.target;
    let arch = if target.number() < 75 { "sm_75".into() } else { target.to_string() };
    let folder = tempfile::tempdir().unwrap();
    fs::write(folder.path().join("test.ptx"), module).unwrap();
    let run = Command::new("ptxas").args(["-O0", "-arch", &arch, "test.ptx"]).current_dir(&folder).output();
    let run = run.expect("ptxas is on PATH; run the tests under scripts/with-tools");
    assert!(run.status.success(), "{}{}", String::from_utf8_lossy(&run.stderr), String::from_utf8_lossy(module));
}
