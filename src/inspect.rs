//! Shows what the optimizer sees, for the authors of rules and passes. The texts are for people, and may change.

use std::ops::Range;

use crate::analysis::Contraction;
use crate::edit::RuleId;
use crate::ir::Function;
use crate::peephole::{self, Context};
use crate::syntax::{Module, Span};
use crate::{Error, ErrorKind, Optimizer};

const STALLED: &str = "the function reaches no fixed point within the optimizer's budget, so it is left as it is";
const DROPPED: &str =
    "together these rewrites could change what ptxas fuses or folds, so the function is left as it is";

impl Optimizer {
    /// Each function once it is optimized, in SSA form and with the facts of its values.
    pub fn dump(&self, source: &[u8]) -> Result<String, Error> {
        let (module, _) = self.parse(source)?;
        let (starts, mut text) = (line_starts(source), String::new());
        let line_of = |offset| starts.partition_point(|&start| start <= offset);
        self.inspect(&module, 0..module.functions.len(), |index, context| {
            let name = module.functions[index].name.text(source).escape_ascii();
            text += &format!("{}function {name}\n", if text.is_empty() { "" } else { "\n" });
            match context {
                Ok(context) => peephole::dump(context, line_of, &mut text),
                Err(cause) => text += &format!("{cause}\n"),
            }
        })?;
        Ok(text)
    }

    /// Says what became of the instructions in a line, and why the rule of this name does not rewrite them further.
    pub fn why_not(&self, source: &[u8], line: usize, name: &str) -> Result<String, Error> {
        let refusal = |cause| Error::new(ErrorKind::Options, cause);
        let rule = self.rules().iter().position(|rule| rule.name() == name).map(|index| RuleId(index as u16));
        let rule = rule.ok_or_else(|| refusal(format!("no rule is named `{name}`; `ptx-opt rules` lists them")))?;
        let ((module, _), starts) = (self.parse(source)?, line_starts(source));
        let start_of = |line: usize| starts.get(line.wrapping_sub(1)).copied().unwrap_or(source.len() as u32);
        let (start, end) = (start_of(line), start_of(line.saturating_add(1)));
        let is_here = |span: Span| span.start < end && start < span.end;

        let mut lines = Vec::new();
        for (index, outline) in module.functions.iter().enumerate().filter(|(_, outline)| is_here(outline.body)) {
            if !Function::parse(&module, outline)?.instructions().any(|(_, instruction)| is_here(instruction.span)) {
                continue;
            }
            lines.extend(self.why_off(rule));
            if !self.admits(outline.name.text(source)) {
                lines.push("--kernels or --skip-kernels leaves the function out".into());
            } else if module.may_round && Contraction::pinned_callees(&module).any(|pinned| pinned == index) {
                lines.push("the function is left as it is, since it decides what ptxas fuses in a caller".into());
            } else {
                self.inspect(&module, index..index + 1, |_, context| match context {
                    Ok(context) => lines.extend(self.remarks(context, rule, is_here)),
                    Err(cause) => lines.push(cause.into()),
                })?;
            }
        }
        if lines.is_empty() {
            return Err(refusal(format!("there is no instruction in line {line}")));
        }
        Ok(lines.join("\n") + "\n")
    }

    fn why_off(&self, id: RuleId) -> Option<String> {
        let option = match (self.rule(id).is_approximate(), self.rule(id).is_speculative()) {
            (true, true) => "--allow-approx and --tune, and to be selected",
            (true, false) => "--allow-approx, and to be selected",
            (false, true) => "--tune, and to be selected",
            (false, false) => "to be selected and not ignored",
        };
        (!self.is_enabled(id)).then(|| format!("the rule is off: it needs {option}"))
    }

    fn remarks(&self, context: &mut Context, rule: RuleId, is_here: impl Fn(Span) -> bool) -> Vec<String> {
        let changes = context.graph.changes().iter().filter(|change| is_here(change.span));
        let mut lines: Vec<_> = changes
            .map(|change| {
                let action = if change.has_fired { "fired here" } else { "changed this line for a rewrite elsewhere" };
                format!("{} {action}", self.rule(change.rule).name())
            })
            .collect();
        lines.dedup();
        lines.extend((context.graph.rewrites_left == 0).then(|| "--limit allows no more rewrites".into()));
        let roots = context.graph.function.instructions().filter(|(_, instruction)| is_here(instruction.span));
        let roots: Vec<_> = roots.map(|(id, _)| id).collect();
        lines.extend(roots.is_empty().then(|| "no instruction is left".into()));
        for root in roots {
            lines.push(context.graph.function.describe(root));
            let reasons = peephole::why_not(context, &self.pipeline.catalog, rule, root);
            lines.extend(reasons.iter().map(|reason| format!("  {reason}")));
        }
        lines
    }

    /// Shows each of some functions at its fixed point, if it has one, and then the cause if its rewrites are dropped.
    fn inspect(
        &self,
        module: &Module,
        wanted: Range<usize>,
        mut show: impl FnMut(usize, Result<&mut Context, &str>),
    ) -> Result<(), Error> {
        // Earlier functions use up part of the limit.
        let (first, mut rewrites_left) = self.limit.map_or((wanted.start, u64::MAX), |limit| (0, limit));
        for index in (first..wanted.end).filter(|&index| self.admits(module.functions[index].name.text(module.source)))
        {
            let function = Function::parse(module, &module.functions[index])?;
            let (is_wanted, mut cause) = (wanted.contains(&index), STALLED);
            let at_fixed_point = |context: &mut Context| {
                cause = DROPPED;
                is_wanted.then(|| show(index, Ok(context)));
            };
            if self.pipeline.run(function, &mut rewrites_left, at_fixed_point)?.is_none() && is_wanted {
                show(index, Err(cause));
            }
        }
        Ok(())
    }
}

fn line_starts(source: &[u8]) -> Vec<u32> {
    std::iter::once(0).chain(memchr::memchr_iter(b'\n', source).map(|end| end as u32 + 1)).collect()
}
