//! Seeded float kernels in which little stands between ptxas and another choice of what to fuse or fold.
//!
//! Most hazards come from *secrets*: constants that follow from the launch bounds, or that hide behind a division, so
//! that the optimizer may know them and ptxas may not.

use std::fmt::Write;

use fastrand::Rng;

const ONE: u32 = 0x3f80_0000;
const FACTORS: [f32; 8] = [1.0, 1.0, 2.0, 0.5, 4.0, -1.0, 3.0, 0.1];
const APPROXIMATE: [&str; 9] = [
    "sin.approx",
    "cos.approx",
    "ex2.approx",
    "ex2.approx.ftz",
    "lg2.approx",
    "rsqrt.approx",
    "sqrt.approx",
    "rcp.approx",
    "tanh.approx",
];

/// The kernel `k{seed}`, after the functions and tables that it needs.
pub fn kernel(seed: u64) -> String {
    let mut writer = Writer { rng: Rng::with_seed(seed), seed, ..Writer::default() };
    for _ in 0..writer.rng.usize(1..3) {
        writer.gadget();
    }
    // ptxas makes some use of the first bound, and less of the second.
    let bound = writer.pick(&[".reqntid", ".maxntid"]);
    let Writer { body, globals, names, .. } = writer;
    format!(
        "{globals}.visible .entry k{seed}(.param .u64 data) {bound} 128 {{
.reg .b32 %r<{names}>, %a, %b, %c, %i, %n, %t; .reg .b64 %rd<{names}>, %at; .reg .pred %p<{names}>;
.local .align 4 .b8 slots[16];
ld.param.u64 %at, [data];
ld.global.v4.b32 {{%a, %b, %c, %i}}, [%at];
ld.global.b32 %n, [%at+16];
mov.u32 %t, %tid.x;
{body}ret;
}}
"
    )
}

#[derive(Default)]
struct Writer {
    rng: Rng,
    seed: u64,
    body: String,
    globals: String,
    names: u32,
}

macro_rules! emit {
    ($writer:ident, $($text:tt)*) => {{
        let line = format!($($text)*);
        writeln!($writer.body, "{line}").unwrap();
    }};
}

/// Emits an instruction with a new destination, and gives its name.
macro_rules! compute {
    ($writer:ident, $prefix:literal, $mnemonic:expr, $($sources:tt)*) => {{
        let (mnemonic, sources) = ($mnemonic.to_string(), format!($($sources)*));
        let name = $writer.name($prefix);
        emit!($writer, "{mnemonic} {name}, {sources};");
        name
    }};
}

// After the macros, which it uses.
mod ranges;

impl Writer {
    fn name(&mut self, prefix: &str) -> String {
        self.names += 1;
        format!("{prefix}{}", self.names - 1)
    }

    fn pick<T: Copy>(&mut self, items: &[T]) -> T {
        items[self.rng.usize(..items.len())]
    }

    fn offset(&mut self) -> u32 {
        self.names += 1;
        32 + 8 * self.names
    }

    fn load(&mut self) -> String {
        compute!(self, "%r", "ld.global.b32", "[%at+{}]", self.offset())
    }

    fn store(&mut self, value: &str) {
        emit!(self, "st.volatile.global.b32 [%at+{}], {value};", self.offset());
    }

    /// Calls a new function that computes `r` from `x` and `y`, with either kind of argument.
    fn call(&mut self, body: &str, x: &str, y: &str) -> String {
        let (name, result) = (self.name(&format!("f{}_", self.seed)), self.name("%r"));
        let locals = ".reg .b32 s, t; .reg .pred p;";
        if self.rng.bool() {
            writeln!(self.globals, ".func (.reg .b32 r) {name}(.reg .b32 x, .reg .b32 y) {{ {locals}\n{body}\nret; }}")
                .unwrap();
            emit!(self, "call ({result}), {name}, ({x}, {y});");
        } else {
            writeln!(
                self.globals,
                ".func (.param .b32 pr) {name}(.param .b32 px, .param .b32 py) {{ .reg .b32 r, x, y; {locals}
ld.param.b32 x, [px]; ld.param.b32 y, [py];\n{body}\nst.param.b32 [pr], r; ret; }}"
            )
            .unwrap();
            emit!(
                self,
                "{{ .param .b32 ar, ax, ay; st.param.b32 [ax], {x}; st.param.b32 [ay], {y};
call.uni (ar), {name}, (ax, ay); ld.param.b32 {result}, [ar]; }}"
            );
        }
        result
    }

    fn secret_zero(&mut self) -> String {
        match self.rng.u32(..12) {
            0 | 1 => compute!(self, "%r", "shr.u32", "%t, 7"),
            2 => compute!(self, "%r", "div.u32", "%t, {}", self.pick(&[128, 200, 1024, 4096])),
            3 => compute!(self, "%r", "bfe.u32", "%t, 7, 3"),
            4 => compute!(self, "%r", "and.b32", "%t, 0x380"),
            5 => compute!(self, "%r", "sub.s32", "{}, 128", compute!(self, "%r", "mov.u32", "%ntid.x")),
            6 => compute!(self, "%r", "div.u32", "{}, 8", compute!(self, "%r", "and.b32", "%i, 7")),
            7 => {
                let half = compute!(self, "%r", "div.u32", "{}, 2", compute!(self, "%r", "and.b32", "%i, 7"));
                compute!(self, "%r", "shr.u32", "{half}, 2")
            }
            8 => compute!(self, "%r", "and.b32", "{}, 16", compute!(self, "%r", "rem.u32", "%i, 16")),
            9 => compute!(self, "%r", "rem.u32", "{}, 4", compute!(self, "%r", "shl.b32", "%i, 2")),
            10 => compute!(self, "%r", "sub.s32", "{}, 127", compute!(self, "%r", "max.u32", "%t, 127")),
            _ => self.call("and.b32 s, x, 7; div.u32 r, s, 8;", "%i", "%n"),
        }
    }

    fn secret(&mut self, value: u32) -> String {
        let sum = compute!(self, "%r", "add.s32", "{}, {value}", self.secret_zero());
        if self.rng.u32(..8) > 0 {
            return sum;
        }
        compute!(self, "%r", "sub.s32", "{}, %n", compute!(self, "%r", "add.s32", "{sum}, %n"))
    }

    /// A predicate that is true, or now and then one that varies.
    fn truth(&mut self) -> String {
        match self.rng.u32(..8) {
            6 => compute!(self, "%p", "mov.pred", "1"),
            7 => compute!(self, "%p", "setp.ne.u32", "%i, 5"),
            0 | 1 => compute!(self, "%p", "setp.lt.u32", "%t, 128"),
            2 => compute!(self, "%p", "setp.lt.s32", "%t, %n"),
            3 => compute!(self, "%p", "setp.le.u32", "{}, %n", self.secret_zero()),
            _ => compute!(self, "%p", "setp.eq.u32", "{}, 0", self.secret_zero()),
        }
    }

    /// `value`, chosen over a load in a way that ptxas may not see through.
    fn chosen(&mut self, value: &str) -> String {
        let (truth, other) = (self.truth(), self.load());
        match self.rng.u32(..4) {
            0 => return compute!(self, "%r", "selp.b32", "{value}, {other}, {truth}"),
            1 => {
                return compute!(
                    self,
                    "%r",
                    "selp.f32",
                    "{}, {other}, {truth}",
                    compute!(self, "%r", "mov.b32", "{value}")
                );
            }
            2 => emit!(self, "@{truth} mov.b32 {other}, {value};"),
            _ => {
                let label = self.name("SKIP");
                emit!(self, "@!{truth} bra {label};\nmov.b32 {other}, {value};");
                self.store("%n");
                emit!(self, "{label}:");
            }
        }
        other
    }

    /// `value` after a round trip through a local array.
    fn spilled(&mut self, value: &str) -> String {
        let base = compute!(self, "%r", "mov.u32", "slots");
        emit!(self, "st.local.b32 [{base}], {value};\nst.local.b32 [{base}+4], %c;");
        let address = compute!(self, "%r", "mad.lo.s32", "{}, 4, {base}", self.secret_zero());
        compute!(self, "%r", "ld.local.b32", "[{address}]")
    }

    fn secret_float(&mut self) -> String {
        let bits = self.pick(&FACTORS).to_bits();
        match self.rng.u32(..8) {
            7 => {
                let (half, literal) = (self.pick(&["f16", "bf16"]), compute!(self, "%r", "mov.b32", "{bits}"));
                let result = self.name("%r");
                emit!(self, "{{ .reg .b16 h; cvt.rn.{half}.f32 h, {literal}; cvt.f32.{half} {result}, h; }}");
                result
            }
            0 | 1 => {
                let value = self.rng.u32(1..4);
                compute!(self, "%r", "cvt.rn.f32.u32", "{}", self.secret(value))
            }
            2 => self.secret(bits),
            3 => self.chosen(&bits.to_string()),
            4 => {
                let literal = compute!(self, "%r", "mov.b32", "{bits}");
                self.spilled(&literal)
            }
            5 => compute!(self, "%r", "div.rn.f32", "0f{bits:08x}, 0f40800000"),
            _ => compute!(self, "%r", "mov.b32", "{bits}"),
        }
    }

    /// A load that ptxas may come to read straight from a constant bank.
    fn bank_operand(&mut self) -> String {
        let table = self.name(&format!("c{}_", self.seed));
        writeln!(self.globals, ".const .f32 {table}[2] = {{0.3, 0.7}};").unwrap();
        let mut address = compute!(self, "%r", "mov.u32", "{table}");
        if self.rng.bool() {
            address = compute!(self, "%r", "mad.lo.s32", "{}, 4, {address}", self.secret_zero());
        }
        let value = compute!(self, "%r", "ld.const.b32", "[{address}]");
        if self.rng.bool() { self.chosen(&value) } else { value }
    }

    /// Each lane reads itself, so the result is defined even if others have left.
    fn shuffled(&mut self, value: &str) -> String {
        compute!(self, "%r", "shfl.sync.idx.b32", "{value}, %t, 31, -1")
    }

    /// A load that differs among lanes, unless ptxas learns a secret.
    fn secretly_uniform(&mut self) -> String {
        let address = compute!(self, "%rd", "mad.wide.u32", "{}, 4, %at", self.secret_zero());
        compute!(self, "%r", "ld.global.b32", "[{address}]")
    }

    fn factor(&mut self) -> String {
        match self.rng.u32(..10) {
            9 => self.secretly_uniform(),
            8 => self.bank_operand(),
            7 => {
                let factor = self.factor();
                self.shuffled(&factor)
            }
            6 => {
                let odd = compute!(self, "%r", "or.b32", "{}, 1", compute!(self, "%r", "shl.b32", "%i, 2"));
                compute!(self, "%r", "cvt.rn.f32.u32", "{}", compute!(self, "%r", "rem.u32", "{odd}, 4"))
            }
            0 | 1 => self.secret_float(),
            2 => compute!(self, "%r", "cvt.rn.f32.u32", "{}", compute!(self, "%r", "bfe.u32", "%i, 4, 4")),
            _ => self.load(),
        }
    }

    /// Unrelated code, which rules can shorten or straighten.
    fn filler(&mut self) {
        let x = self.load();
        let result = match self.rng.u32(..12) {
            0 => compute!(self, "%r", "div.u32", "{x}, {}", self.pick(&[8, 10])),
            1 => compute!(self, "%r", self.pick(&["rem.s32", "div.s32"]), "{x}, {}", self.pick(&[8, 10])),
            2 => compute!(self, "%r", "div.rn.f32", "{x}, 0f40800000"),
            3 => compute!(self, "%r", "div.rn.f32", "0f{ONE:08x}, {x}"),
            4 => {
                let wide = compute!(self, "%rd", "cvt.u64.u32", "{x}");
                compute!(self, "%r", "cvt.u32.u64", "{}", compute!(self, "%rd", "div.u64", "{wide}, 10"))
            }
            5 => compute!(self, "%r", "bfe.s32", "{x}, 3, 9"),
            6 => {
                let not = self.pick(&["", "!"]);
                return emit!(self, "@{not}{} st.global.b32 [%at+20], {x};", self.truth());
            }
            7 => self.chosen(&x),
            8 => {
                let body = self.pick(&["div.rn.f32 r, x, 0f40800000;", "rem.s32 r, x, 8;", "bfe.u32 r, x, 0, 5;"]);
                self.call(body, &x, "%n")
            }
            9 => {
                let quotient = compute!(self, "%r", "div.s32", "{x}, %n");
                compute!(self, "%r", "and.b32", "{quotient}, {}", self.secret_zero())
            }
            10 => {
                let [x, y] = [&x, "%b"].map(|float| compute!(self, "%rd", "cvt.f64.f32", "{float}"));
                compute!(self, "%r", "cvt.rn.f32.f64", "{}", compute!(self, "%rd", "div.rn.f64", "{x}, {y}"))
            }
            _ => return emit!(self, "@!{} ret;", self.truth()),
        };
        self.store(&result);
    }

    fn product(&mut self) -> String {
        let (x, y) = (self.factor(), self.factor());
        match self.rng.u32(..12) {
            0 => compute!(self, "%r", "div.full.f32", "{x}, {y}"),
            1 => compute!(self, "%r", "div.approx.f32", "{x}, {y}"),
            2 => compute!(self, "%r", "rcp.approx.f32", "{}", compute!(self, "%r", "add.f32", "{x}, 0f{ONE:08x}")),
            3 => self.call("mul.f32 r, x, y;", &x, &y),
            4 => compute!(self, "%r", "mul.rn.f32", "{x}, {y}"),
            _ => compute!(self, "%r", "mul.f32", "{x}, {y}"),
        }
    }

    /// A product that is made only under a condition, so that its sum reads a choice.
    fn conditional_product(&mut self) -> String {
        let (truth, value, label) = (self.truth(), self.load(), self.name("SKIP"));
        match self.rng.u32(..4) {
            0 => emit!(self, "@{truth} mul.f32 {value}, {value}, %a;"),
            1 => {
                let end = self.name("END");
                emit!(self, "@!{truth} bra {label};\nmul.f32 {value}, {value}, %a;\nbra.uni {end};");
                emit!(self, "{label}:\nmul.f32 {value}, %b, %c;\n{end}:");
            }
            _ => {
                emit!(self, "@!{truth} bra {label};");
                emit!(self, "mov.b32 {value}, {};\n{label}:", self.product());
            }
        }
        value
    }

    /// One step of a product's way to its sum.
    fn step(&mut self, value: String) -> String {
        match self.rng.u32(..19) {
            17 | 18 => self.shuffled(&value),
            0 => compute!(self, "%r", self.pick(&["mov.b32", "neg.f32"]), "{value}"),
            1 => self.chosen(&value),
            2 => self.spilled(&value),
            3 => compute!(
                self,
                "%r",
                self.pick(&["mul.rn.f32", "mul.f32", "div.rn.f32"]),
                "{value}, {}",
                self.secret_float()
            ),
            4 => compute!(self, "%r", "div.rn.f32", "{value}, 0f{:08x}", self.pick(&FACTORS).to_bits()),
            5 => compute!(self, "%r", self.pick(&["xor.b32", "shr.u32"]), "{value}, {}", self.secret_zero()),
            6 => {
                let flag = self.secret_zero();
                self.call("setp.eq.u32 p, y, 0; selp.b32 r, x, y, p;", &value, &flag)
            }
            7 => {
                let scale = compute!(self, "%r", "mov.b32", "{}", self.pick(&FACTORS).to_bits());
                let [x, y] = [value, scale].map(|float| compute!(self, "%rd", "cvt.f64.f32", "{float}"));
                compute!(self, "%r", "cvt.rn.f32.f64", "{}", compute!(self, "%rd", "mul.rn.f64", "{x}, {y}"))
            }
            8..12 => {
                self.other_use(&value);
                value
            }
            _ => {
                self.filler();
                value
            }
        }
    }

    /// An instruction, without its destination, that computes `value` once more. `value` must be below 128.
    fn secret_copy(&mut self, value: &str) -> (&'static str, String) {
        match self.rng.u32(..8) {
            0 => (self.pick(&["and.b32", "min.u32"]), format!("{value}, 127")),
            1 => ("rem.u32", format!("{value}, 128")),
            2 => ("mul.lo.u32", format!("{value}, {}", self.secret(1))),
            3 => {
                let (mnemonic, sources) = self.secret_copy(value);
                let copy = compute!(self, "%r", mnemonic, "{sources}");
                if self.rng.bool() { ("mov.b32", copy) } else { ("add.s32", copy + ", 0") }
            }
            _ => (self.pick(&["add.s32", "xor.b32", "shl.b32"]), format!("{value}, {}", self.secret_zero())),
        }
    }

    /// A choice between two values that are secretly the same.
    fn idle_choice(&mut self, condition: &str) -> String {
        let source = if self.rng.bool() { "%t".into() } else { compute!(self, "%r", "and.b32", "%n, 127") };
        let (kept, label) = (compute!(self, "%r", "mov.b32", "{source}"), self.name("SKIP"));
        let way = self.rng.u32(..4);
        if way < 2 {
            emit!(self, "@{condition} bra {label};");
        }
        let (mnemonic, sources) = self.secret_copy(&kept);
        match way {
            0 => emit!(self, "{mnemonic} {kept}, {sources};\n{label}:"),
            1 => {
                let (copy, end) = (compute!(self, "%r", mnemonic, "{sources}"), self.name("END"));
                emit!(self, "st.global.b32 [%at+24], {copy};\nbra.uni {end};");
                emit!(self, "{label}:\nst.global.b32 [%at+24], {kept};\n{end}:");
            }
            2 => emit!(self, "@{condition} {mnemonic} {kept}, {sources};"),
            _ => emit!(self, "selp.b32 {kept}, {kept}, {}, {condition};", compute!(self, "%r", mnemonic, "{sources}")),
        }
        kept
    }

    /// A use of a product that keeps ptxas from fusing it, unless ptxas finds that the use has no effect.
    fn other_use(&mut self, value: &str) {
        let result = match self.rng.u32(..13) {
            12 => {
                let (mnemonic, rest) = self.pick(&[("bfe.u32", "4, 4"), ("rem.u32", "16"), ("div.u32", "0x10000000")]);
                compute!(self, "%r", "shr.u32", "{}, 4", compute!(self, "%r", mnemonic, "{value}, {rest}"))
            }
            0 => return emit!(self, "@!{} st.global.b32 [%at+24], {value};", self.truth()),
            1 | 8 | 9 => {
                let condition = compute!(self, "%p", "setp.gt.f32", "{value}, %c");
                self.idle_choice(&condition)
            }
            2 => {
                let integer = compute!(self, "%r", "cvt.rzi.u32.f32", "{value}");
                compute!(self, "%r", "and.b32", "{}, {}", self.spilled(&integer), self.secret_zero())
            }
            3 => compute!(self, "%r", "selp.b32", "%c, {value}, {}", self.truth()),
            4 => {
                let is_below = compute!(self, "%p", "setp.lt.u32", "{value}, {}", self.secret_zero());
                compute!(self, "%r", "selp.b32", "%b, %c, {is_below}")
            }
            5 => {
                let label = self.name("SKIP");
                emit!(self, "@{} bra {label};", self.truth());
                self.store(value);
                return emit!(self, "{label}:");
            }
            6 => {
                let operand = compute!(self, "%r", self.pick(&["cvt.rzi.u32.f32", "abs.f32", "not.b32"]), "{value}");
                return self.other_use(&operand);
            }
            7 => compute!(self, "%r", self.pick(&["shr.u32", "shl.b32"]), "{value}, {}", self.secret(32)),
            _ => compute!(
                self,
                "%r",
                self.pick(&["and.b32", "mul.lo.u32", "min.u32"]),
                "{value}, {}",
                self.secret_zero()
            ),
        };
        self.store(&result);
    }

    fn pair(&mut self) {
        let product = if self.rng.u32(..6) == 0 { self.conditional_product() } else { self.product() };
        let mut value = product.clone();
        for _ in 0..self.rng.u32(..3) {
            value = self.step(value);
        }
        let other = if self.rng.u32(..4) == 0 { self.product() } else { self.load() };
        let sum = match self.rng.u32(..10) {
            0 => self.call("add.f32 r, x, y;", &value, &other),
            1 => value.clone(),
            2..5 => compute!(self, "%r", "sub.f32", "{other}, {value}"),
            _ => compute!(self, "%r", "add.f32", "{value}, {other}"),
        };
        self.store(&sum);
        // The code between a product and its sum is frozen, but not the code after them.
        match self.rng.u32(..4) {
            0 => self.other_use(&product),
            1 => self.other_use(&value),
            _ => {}
        }
    }

    /// Two products of the same numbers, of which a sum takes the second. Each extracts its factor in its own way.
    fn twin_products(&mut self) {
        let (word, other) = (self.load(), self.load());
        let product = |this: &mut Self| {
            let field = match this.rng.u32(..3) {
                0 => compute!(this, "%r", "bfe.u32", "{word}, 4, 4"),
                1 => compute!(this, "%r", "and.b32", "{}, 15", compute!(this, "%r", "shr.u32", "{word}, 4")),
                _ => compute!(this, "%r", "rem.u32", "{}, 16", compute!(this, "%r", "div.u32", "{word}, 16")),
            };
            compute!(this, "%r", "mul.f32", "{}, {other}", compute!(this, "%r", "cvt.rn.f32.u32", "{field}"))
        };
        let mut first = product(self);
        if self.rng.bool() {
            first = compute!(self, "%r", "add.f32", "{first}, %b");
        }
        self.store(&first);
        if self.rng.bool() {
            self.filler();
        }
        let sum = compute!(self, "%r", "add.f32", "{}, %c", product(self));
        self.store(&sum);
    }

    fn pair_in_other_format(&mut self) {
        let (format, prefix, bits) = self.pick(&[("f64", "%rd", 64), ("f16x2", "%r", 32)]);
        let [x, y, product, sum] = [(); 4].map(|()| self.name(prefix));
        emit!(self, "ld.global.b{bits} {x}, [%at+{}];", self.offset());
        emit!(self, "ld.global.b{bits} {y}, [%at+{}];\nmul.{format} {product}, {x}, {y};", self.offset());
        if self.rng.bool() {
            self.filler();
        } else {
            emit!(self, "selp.b{bits} {product}, {product}, {x}, {};", self.truth());
        }
        emit!(self, "add.{format} {sum}, {product}, {y};\nst.global.b{bits} [%at+{}], {sum};", self.offset());
    }

    fn approximate(&mut self, argument: &str) {
        let result = match self.rng.u32(..8) {
            0 => compute!(self, "%r", self.pick(&["div.approx.f32", "div.full.f32"]), "%a, {argument}"),
            1 => self.call("sin.approx.f32 r, x;", argument, "%n"),
            2 => compute!(
                self,
                "%r",
                "rsqrt.approx.f32",
                "{}",
                compute!(self, "%r", "add.f32", "{argument}, 0f3727C5AC")
            ),
            _ => compute!(self, "%r", format!("{}.f32", self.pick(&APPROXIMATE)), "{argument}"),
        };
        self.store(&result);
    }

    /// A reciprocal that ptxas may come to merge with the instruction before it.
    fn inverse(&mut self) {
        let argument = compute!(self, "%r", "add.f32", "{}, 0f{ONE:08x}", self.load());
        let inner = self.pick(&["ex2.approx.f32", "ex2.approx.ftz.f32", "rcp.approx.f32", "rcp.approx.ftz.f32"]);
        let mut value = compute!(self, "%r", inner, "{argument}");
        for _ in 0..self.rng.u32(..3) {
            value = self.step(value);
        }
        let result = match self.rng.bool() {
            true => compute!(self, "%r", "rcp.approx.ftz.f32", "{value}"),
            false => compute!(self, "%r", "div.approx.ftz.f32", "%a, {value}"),
        };
        self.store(&result);
    }

    /// A loop near the size at which ptxas stops unrolling.
    fn repeat(&mut self) {
        let trips = match self.rng.u32(..4) {
            0 => "%n".into(),
            1 => self.pick(&[1, 2, 4, 8]).to_string(),
            _ => {
                let trips = self.pick(&[1, 2, 4]);
                self.secret(trips)
            }
        };
        let carried = if self.rng.bool() { self.product() } else { compute!(self, "%r", "mov.b32", "{ONE}") };
        let (sum, noise) = (self.load(), self.load());
        let (counter, label) = (compute!(self, "%r", "mov.b32", "0"), self.name("LOOP"));
        emit!(self, "{label}:");
        let loaded = compute!(self, "%r", "ld.volatile.global.b32", "[%at+28]");
        match self.rng.u32(..7) {
            6 => emit!(self, "mul.f32 {carried}, {loaded}, %a;\nadd.f32 {sum}, {sum}, {carried};"),
            0 | 1 => emit!(self, "add.f32 {sum}, {sum}, {carried};\nmul.f32 {carried}, {loaded}, %a;"),
            2 => {
                let index = compute!(self, "%r", "cvt.rn.f32.u32", "{counter}");
                emit!(self, "add.f32 {sum}, {sum}, {};", compute!(self, "%r", "mul.f32", "{index}, 0f3DCCCCCD"));
            }
            3 => {
                let index = compute!(self, "%r", "cvt.rn.f32.u32", "{counter}");
                self.approximate(&index);
            }
            4 => emit!(self, "mul.f32 {carried}, {loaded}, %a;"),
            _ => self.pair(),
        }
        for _ in 0..self.rng.u32(..6) {
            emit!(self, "div.u32 {noise}, {noise}, 8;\nadd.s32 {noise}, {noise}, {loaded};");
        }
        emit!(self, "add.s32 {counter}, {counter}, 1;");
        emit!(self, "@{} bra {label};", compute!(self, "%p", "setp.lt.s32", "{counter}, {trips}"));
        match self.rng.u32(..3) {
            0 => emit!(self, "add.f32 {sum}, {sum}, {carried};"),
            1 => self.store(&carried),
            _ => {}
        }
        self.store(&sum);
        self.store(&noise);
    }

    /// `value`, or something from which ptxas may or may not tell it.
    fn disguised(&mut self, value: &str) -> String {
        match self.rng.u32(..8) {
            0 | 1 => self.chosen(value),
            2 => compute!(self, "%r", self.pick(&["add.s32", "xor.b32", "shl.b32"]), "{value}, {}", self.secret_zero()),
            3 => compute!(self, "%r", "cvt.u32.u64", "{}", compute!(self, "%rd", "cvt.u64.u32", "{value}")),
            4 => compute!(self, "%r", "sub.s32", "{}, %n", compute!(self, "%r", "add.s32", "{value}, %n")),
            _ => value.into(),
        }
    }

    /// A predicate that holds where `value` is not 1, and perhaps elsewhere as far as ptxas knows.
    fn differs_from_one(&mut self, value: &str) -> String {
        let one = if self.rng.u32(..4) == 0 { self.secret(1) } else { "1".into() };
        let test = compute!(self, "%p", "setp.ne.u32", "{}, {one}", self.disguised(value));
        match self.rng.u32(..6) {
            0 => compute!(self, "%p", "and.pred", "{test}, {}", self.truth()),
            1 => compute!(self, "%p", "or.pred", "{test}, !{}", self.truth()),
            2 => {
                let number = compute!(self, "%r", "selp.b32", "1, 0, {test}");
                compute!(self, "%p", "setp.ne.u32", "{}, 0", self.disguised(&number))
            }
            _ => test,
        }
    }

    /// Floats made from an integer, where a test has found it to be 1.
    fn tested(&mut self) {
        let (integer, start, end) = (self.load(), self.name("START"), self.name("END"));
        if self.rng.u32(..6) == 0 {
            emit!(self, "@!{} bra {start};", self.truth());
            self.store("%n");
        }
        emit!(self, "@{} bra {end};\n{start}:", self.differs_from_one(&integer));
        let float = compute!(self, "%r", "cvt.rn.f32.u32", "{}", self.disguised(&integer));
        if self.rng.bool() {
            self.approximate(&float);
        } else {
            let product = compute!(self, "%r", "mul.f32", "{}, %b", self.load());
            let scaled = compute!(self, "%r", "mul.f32", "{product}, {float}");
            let sum = compute!(self, "%r", "add.f32", "{scaled}, %c");
            self.store(&sum);
        }
        emit!(self, "{end}:");
    }

    fn gadget(&mut self) {
        match self.rng.u32(..17) {
            14.. => self.pair_with_ranged_use(),
            12 | 13 => self.tested(),
            11 => self.inverse(),
            0..5 => self.pair(),
            10 => self.twin_products(),
            5 => self.pair_in_other_format(),
            6 | 7 => {
                let argument = self.factor();
                self.approximate(&argument);
            }
            _ => self.repeat(),
        }
        if self.rng.bool() {
            self.filler();
        }
    }
}
