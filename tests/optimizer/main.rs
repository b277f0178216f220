//! The optimizer through its public API. A hazard's test has a twin without the hazard, which shows that the rule
//! was tempted. `support` checks every output with ptxas, with `verify` and with a second run.

mod bfe;
mod branches;
mod carry;
mod chains;
mod contraction;
mod corpus;
mod division;
mod effects;
mod errors;
mod exponentials;
mod flow;
mod half_packing;
mod loads;
mod locals;
mod logarithms;
mod minmax;
mod mixed;
mod names;
mod nans;
mod options;
mod pairs;
mod ptxas_folds;
mod registers;
mod retype;
mod rounds;
mod support;
mod syntax;
mod tables;
mod targets;
mod text;
mod user_rules;
mod warps;
