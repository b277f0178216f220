//! A kernel and the functions that it may call, with an address for each name and a meeting point for each branch.

use petgraph::algo::dominators::simple_fast;
use petgraph::graph::{DiGraph, NodeIndex};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::Error;
use crate::ir::Function;
use crate::isa::Opcode;
use crate::syntax::{FunctionOutline, Space};
use crate::verify::interpreter::launch_memory::LaunchMemory;
use crate::verify::interpreter::memory::Window;
use crate::verify::interpreter::program::{Action, Placed, Program};
use crate::verify::interpreter::variables::ModuleScope;

/// The kernel's parameters lie below this address. From it on, parameters and local variables belong to one thread.
pub const STACK_START: u64 = 1 << 20;
/// The room for each call's parameters and local variables.
pub const FRAME_SIZE: u64 = 1 << 24;
/// The address of the first function. The others follow at steps of one.
const CODE_START: u64 = 0x7c00_0000_0000;
const DYNAMIC_SHARED_START: u64 = 1 << 20;

pub struct Code<'a> {
    /// The kernel comes first.
    pub functions: Vec<Loaded<'a>>,
    /// What the kernel's parameters and the initialized variables hold, each with its generic address.
    pub contents: Vec<(u64, Vec<u8>)>,
}

pub struct Loaded<'a> {
    pub program: Program<'a>,
    /// By instruction, where lanes that diverge at it meet again, unless that is the end of the function.
    pub joins: Vec<Option<usize>>,
    /// The symbols of its parameters and then its results, and the `.reg` ones likewise.
    pub formal_symbols: [Vec<Option<usize>>; 2],
    pub formal_registers: [Vec<(usize, u64)>; 2],
}

/// The kernel, and each function that it or one of those names.
pub fn parse_reachable<'a>(scope: &ModuleScope<'a>, kernel: &'a FunctionOutline) -> Result<Vec<Function<'a>>, Error> {
    let (module, mut seen) = (scope.module, FxHashSet::default());
    let (mut functions, mut worklist) = (Vec::new(), vec![kernel]);
    while let Some(outline) = worklist.pop() {
        let function = Function::parse(module, outline)?;
        let names = function.symbols.iter().filter(|symbol| symbol.space == Space::Other);
        let named = names.filter_map(|symbol| scope.functions.get(symbol.name.text(module.source)));
        worklist.extend(named.filter(|&&index| seen.insert(index)).map(|&index| &module.functions[index]));
        functions.push(function);
    }
    Ok(functions)
}

impl<'a> Code<'a> {
    pub fn new(scope: &ModuleScope<'a>, functions: &'a [Function<'a>], launch: &LaunchMemory) -> Self {
        let entries = functions
            .iter()
            .zip(CODE_START..)
            .map(|(one, address)| ((one.outline.name.text(one.source), None), address));
        // By name at module scope, and else also by where the name is declared.
        let mut addresses: FxHashMap<_, _> = entries.map(|(name, address)| ((name, None), address)).collect();
        addresses.insert(((&b""[..], None), None), DYNAMIC_SHARED_START);
        let mut ends = [Window::Global.place(0), 0, STACK_START, 0, 0];
        let (mut loaded, mut contents) = (Vec::new(), Vec::new());
        for (index, function) in functions.iter().enumerate() {
            let outline = function.outline;
            let variables = scope.variables(function, |_| true).into_iter().zip(&function.symbols);
            let placed = variables.map(|(mut variable, symbol)| {
                let is_kernel_parameter = index == 0 && symbol.name.start < outline.body.start;
                let is_on_stack = variable.window == Window::Parameter && !is_kernel_parameter;
                let end = &mut ends[if is_on_stack { Window::Local } else { variable.window } as usize];
                let place = variable.is_own.then_some(symbol.name.start).filter(|_| !variable.name.0.is_empty());
                let address = *addresses.entry((variable.name, place)).or_insert_with(|| {
                    let address = end.next_multiple_of(variable.alignment);
                    *end = address + variable.size.clamp(1, 1 << 31);
                    contents.extend(variable.initializer.take().map(|bytes| (variable.window.generic(address), bytes)));
                    address
                });
                Placed { variable, address, skew: 0 }
            });
            let program = Program::new(function, scope, placed.collect());
            let formals = [&outline.parameters, &outline.returns];
            let (formal_symbols, formal_registers) =
                (formals.map(|one| program.symbols_of(one)), formals.map(|one| program.formals(one)));
            loaded.push(Loaded { joins: joins(&program), program, formal_symbols, formal_registers });
        }
        let parameters = loaded[0].formal_symbols[0].iter().zip(&launch.parameters);
        contents.extend(parameters.filter_map(|(symbol, bytes)| {
            Some((Window::Parameter.generic(loaded[0].program.symbols[(*symbol)?].address), bytes.clone()))
        }));
        Self { functions: loaded, contents }
    }

    /// The index of the function at an address.
    pub fn function_at(&self, address: u64) -> Option<usize> {
        address.checked_sub(CODE_START).map(|index| index as usize).filter(|&index| index < self.functions.len())
    }
}

/// Lanes that leave a kernel early keep nobody waiting, so such exits count only where a loop has no other.
fn joins(program: &Program) -> Vec<Option<usize>> {
    let [all, usual] = [true, false].map(|counts_early_exits| post_dominators(program, counts_early_exits));
    usual.into_iter().zip(all).map(|(usual, all)| usual.or(all).filter(|&at| at < program.steps.len())).collect()
}

/// The immediate post-dominator of each instruction. The end of the function comes after the last.
fn post_dominators(program: &Program, counts_early_exits: bool) -> Vec<Option<usize>> {
    let (steps, end) = (&program.steps, program.steps.len());
    let leaves = |at: usize| steps.get(at).is_none_or(|step| step.action == Action::Leave && step.guard.is_none());
    let mut reversed = DiGraph::<(), ()>::new();
    (0..=end).for_each(|_| _ = reversed.add_node(()));
    for (at, step) in steps.iter().enumerate() {
        let falls_through = step.guard.is_some() || !matches!(step.action, Action::Branch | Action::Leave);
        let ends = (step.action == Action::Leave && step.form.opcode != Opcode::Trap).then_some(end);
        let is_early_exit = |&to: &usize| step.guard.is_some() && program.function.outline.is_kernel && leaves(to);
        let jumps = step.targets.iter().map(|target| target.index()).chain(ends);
        for to in jumps.filter(|to| counts_early_exits || !is_early_exit(to)).chain(falls_through.then_some(at + 1)) {
            reversed.add_edge(NodeIndex::new(to), NodeIndex::new(at), ());
        }
    }
    let dominators = simple_fast(&reversed, NodeIndex::new(end));
    (0..end).map(|at| dominators.immediate_dominator(NodeIndex::new(at)).map(NodeIndex::index)).collect()
}
