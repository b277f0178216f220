//! Uses of a product that ptxas may find to be constant, from the range of a float or because both operands are one.

use std::fmt::Write;

use super::{ONE, Writer};

const LIMITS: [f32; 9] = [0.0, 0.0, 1.0, 1.0, -1.0, 3.0, -12.0, 1e30, f32::NAN];

impl Writer {
    pub(super) fn pair_with_ranged_use(&mut self) {
        let product = compute!(self, "%r", "mul.f32", "{}, %a", self.load());
        let sum = compute!(self, "%r", "add.f32", "{product}, %c");
        self.store(&sum);
        let mut value = self.bounded(&product);
        for _ in 0..self.rng.u32(..3) {
            value = self.interval_step(&value);
        }
        let result = self.decided(&value);
        if self.rng.u32(..3) == 0 { self.approximate(&result) } else { self.store(&result) }
    }

    /// A literal, which may be secret.
    fn limit(&mut self) -> String {
        let literal = compute!(self, "%r", "mov.b32", "{}", self.pick(&LIMITS).to_bits());
        match self.rng.u32(..6) {
            0 | 1 => self.chosen(&literal),
            2 => {
                let (truth, offset) = (self.truth(), self.offset());
                emit!(self, "@!{truth} ld.global.b32 {literal}, [%at+{offset}];");
                literal
            }
            3 => {
                let bits = self.pick(&LIMITS).to_bits();
                self.secret(bits)
            }
            _ => literal,
        }
    }

    fn bounded(&mut self, value: &str) -> String {
        match self.rng.u32(..8) {
            0 => value.into(),
            1 => compute!(self, "%r", "mul.f32", "{value}, {}", self.disguised(value)),
            2 => compute!(self, "%r", "mul.f32", "{value}, {}", self.limit()),
            3 => {
                let condition = compute!(self, "%p", "setp.lt.f32", "{value}, %b");
                compute!(self, "%r", "selp.f32", "{}, {}, {condition}", self.limit(), self.limit())
            }
            _ => {
                let starts = ["abs.f32", "cvt.sat.f32.f32", "ex2.approx.ftz.f32", "sin.approx.f32", "tanh.approx.f32"];
                compute!(self, "%r", self.pick(&starts), "{value}")
            }
        }
    }

    fn interval_step(&mut self, value: &str) -> String {
        match self.rng.u32(..8) {
            0 => compute!(self, "%r", self.pick(&["neg.f32", "abs.f32", "ex2.approx.ftz.f32"]), "{value}"),
            1 => self.disguised(value),
            2 => {
                let other = compute!(self, "%r", self.pick(&["abs.f32", "cvt.sat.f32.f32"]), "%b");
                compute!(self, "%r", self.pick(&["add.f32", "mul.f32"]), "{value}, {other}")
            }
            _ => {
                let steps = ["add.f32", "sub.f32", "mul.f32", "div.full.f32", "min.f32", "max.f32", "add.rn.f32"];
                compute!(self, "%r", self.pick(&steps), "{value}, {}", self.limit())
            }
        }
    }

    fn decided(&mut self, value: &str) -> String {
        let other = if self.rng.u32(..6) == 0 { self.disguised(value) } else { self.limit() };
        match self.rng.u32(..8) {
            0 => compute!(self, "%r", "cvt.sat.f32.f32", "{value}"),
            1 => compute!(self, "%r", self.pick(&["add.sat.f32", "mul.sat.f32"]), "{value}, {other}"),
            2 => compute!(
                self,
                "%r",
                "min.f32",
                "{}, 0f{ONE:08x}",
                compute!(self, "%r", "max.f32", "{value}, 0f00000000")
            ),
            3 | 4 => compute!(self, "%r", self.pick(&["add.f32", "mul.f32", "min.f32", "max.f32"]), "{value}, {other}"),
            _ => {
                let test = self.pick(&["lt.f32", "ge.f32", "gt.f32", "ne.f32", "leu.f32", "lt.s32"]);
                let condition = compute!(self, "%p", format!("setp.{test}"), "{value}, {other}");
                compute!(self, "%r", "selp.b32", "%b, 0x40400000, {condition}")
            }
        }
    }
}
