//! What the reports tell about one module.

use std::borrow::Cow;
use std::path::Path;

use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};

use super::copies::{GuardedCopy, guarded_copies};
use super::locator::Locator;
use super::retargeting::Retargeting;
use crate::cuda::{Comparison, ModuleComparison};
use crate::demangle::demangle;
use crate::edit::{Edit, Optimized};
use crate::tune::Findings;

/// A module's edits, its machine code before and after, or both.
pub struct ModuleView<'a> {
    pub(super) path: Cow<'a, str>,
    pub(super) source: &'a [u8],
    pub(super) locator: Locator<'a>,
    pub(super) comparison: Option<&'a ModuleComparison>,
    notes: Vec<String>,
    retargeted: Option<Retargeting>,
    pub(super) functions: Vec<FunctionView<'a>>,
}

#[derive(Serialize)]
pub(super) struct FunctionView<'a> {
    name: Cow<'a, str>,
    demangled: Option<String>,
    is_kernel: bool,
    pub sass: Option<&'a Comparison>,
    left_out: &'a [String],
    #[serde(skip)]
    pub body_start: usize,
    #[serde(skip)]
    pub edits: &'a [Edit],
    #[serde(skip)]
    pub copies: Vec<GuardedCopy<'a>>,
}

impl<'a> ModuleView<'a> {
    pub fn optimized(path: &'a Path, module: &'a Optimized, findings: Option<&'a Findings>) -> Self {
        let comparison = findings.map(|findings| &findings.comparison);
        let functions = module.functions.iter().map(|function| {
            let name = String::from_utf8_lossy(&module.source[function.name.clone()]);
            let sass = comparison.and_then(|comparison| comparison.functions.get(&*name));
            FunctionView {
                demangled: demangle(&name),
                is_kernel: function.is_kernel,
                sass,
                left_out: findings.and_then(|findings| findings.left_out.get(&*name)).map_or(&[], Vec::as_slice),
                body_start: function.body.start,
                edits: &function.edits,
                copies: guarded_copies(module.source, function),
                name,
            }
        });
        let is_header_edited = !module.header.is_empty();
        Self {
            path: path.to_string_lossy(),
            source: module.source,
            locator: Locator::new(module.source),
            comparison,
            notes: findings.map_or_else(Vec::new, |findings| findings.notes.clone()),
            retargeted: is_header_edited.then(|| Retargeting::between(module.source, &module.to_vec())).flatten(),
            functions: functions.collect(),
        }
    }

    pub fn compared(path: &'a Path, comparison: &'a ModuleComparison, retargeted: Option<Retargeting>) -> Self {
        let functions = comparison.functions.iter().map(|(name, sass)| FunctionView {
            name: name.into(),
            demangled: demangle(name),
            is_kernel: sass.before.is_kernel,
            sass: Some(sass),
            left_out: &[],
            body_start: 0,
            edits: &[],
            copies: Vec::new(),
        });
        Self {
            path: path.to_string_lossy(),
            source: &[],
            locator: Locator::new(&[]),
            comparison: Some(comparison),
            notes: comparison.notes().collect(),
            retargeted,
            functions: functions.collect(),
        }
    }

    /// The module as JSON, with the fields of `details` added to each function's own. One without details is left out.
    pub(super) fn to_json<'v, D: Serialize>(
        &'v self,
        details: impl Fn(&'v FunctionView) -> Option<D>,
    ) -> Box<RawValue> {
        let file = File {
            path: &self.path,
            arch: self.comparison.map(|comparison| comparison.arch.to_string()),
            retargeted: self.retargeted.as_ref(),
            notes: &self.notes,
            functions: self
                .functions
                .iter()
                .filter_map(|view| Some(Function { view, details: details(view)? }))
                .collect(),
        };
        to_raw_value(&file).expect("all keys are strings")
    }
}

#[derive(Serialize)]
struct File<'a, D> {
    path: &'a str,
    arch: Option<String>,
    retargeted: Option<&'a Retargeting>,
    notes: &'a [String],
    functions: Vec<Function<'a, D>>,
}

#[derive(Serialize)]
struct Function<'a, D> {
    #[serde(flatten)]
    view: &'a FunctionView<'a>,
    #[serde(flatten)]
    details: D,
}
