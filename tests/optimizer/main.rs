//! The optimizer through its public API. A hazard's test has a twin without the hazard, which shows that the rule
//! was tempted. `support` checks every output with ptxas, with `verify` and with a second run.

mod bfe;
mod chains;
mod contraction;
mod corpus;
mod division;
mod effects;
mod errors;
mod flow;
mod minmax;
mod mixed;
mod names;
mod nans;
mod options;
mod pairs;
mod retype;
mod rounds;
mod support;
mod syntax;
mod targets;
mod text;
mod user_rules;
mod warps;
