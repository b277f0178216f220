//! What an instance must meet, beyond its syntax, for the engine to apply it safely.

use super::outline::RuleKind;
use super::{Expression, Instance, Query, Slot, Step, VariableId, VariableKind};
use crate::analysis::is_contractible;

const MAX_STEPS: usize = 32;

pub fn check(instance: &Instance, kind: RuleKind) -> Result<(), String> {
    let Instance { pattern, replacement, variables, conditions, .. } = instance;
    if pattern.len().max(replacement.len()) > MAX_STEPS {
        return Err(format!("a pattern and a replacement have at most {MAX_STEPS} instructions each"));
    }
    let written = |step: &Step| step.destinations.iter().filter_map(Slot::variable).collect::<Vec<_>>();
    let is_result = |id: &VariableId| variables[id.index()].kind == VariableKind::Result;
    let (last, earlier) = replacement.split_last().expect("a replacement is never empty");
    let (results, mut delivered) = (written(instance.root()), written(last));
    delivered.sort_by_key(|id| id.0);
    if results.is_empty() || delivered != results || earlier.iter().flat_map(written).any(|id| is_result(&id)) {
        return Err(
            "the replacement's last instruction, and no other, must write what the pattern's last one writes".into()
        );
    }
    if let Some(step) = replacement.iter().find(|step| is_contractible(step.form) && !kind.is_approximate) {
        return Err(format!("give `{}` a rounding modifier such as `.rn`, or ptxas may fuse it", step.form.mnemonic));
    }
    let reads =
        |steps: &[Step], id| steps.iter().flat_map(|step| &step.sources).any(|slot| slot.variable() == Some(id));
    for results in pattern.iter().map(written).filter(|results| results.iter().any(|&id| reads(pattern, id))) {
        if let Some(id) = results.iter().find(|&&id| !reads(pattern, id)) {
            return Err(format!("the pattern never reads `{}`; write `_` for it", variables[id.index()].name));
        }
    }
    let mut problem = None;
    for condition in conditions {
        condition.walk(&mut |part| match *part {
            Expression::Variable { id, .. } if is_result(&id) => problem = Some("a condition cannot read the result"),
            Expression::Query(Query::Float(_, id)) if variables[id.index()].width != 32 || is_result(&id) => {
                problem = Some("floating-point facts are known of 32-bit operands only");
            }
            Expression::Query(Query::Demanded | Query::Unseen(_)) if instance.root().destinations.len() > 1 => {
                problem = Some("only a rule with one result can ask what its uses see");
            }
            _ => {}
        });
    }
    problem.map_or(Ok(()), |problem| Err(problem.into()))
}
