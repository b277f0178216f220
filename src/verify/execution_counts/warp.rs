//! The control flow of one warp: divergence, reconvergence, calls and waits.

use super::code::{Code, FRAME_SIZE, STACK_START};
use super::lanes::{Frame, Values, each, exchange, lanes_where};
use super::memory::BlockMemory;
use super::printf::vprintf;
use crate::ir::{Operand, OperandKind};
use crate::isa::{Effect, Opcode};
use crate::semantics::mask;
use crate::semantics::warp::LANES;
use crate::syntax::Place;
use crate::verify::interpreter::geometry::Geometry;
use crate::verify::interpreter::memory::Window;
use crate::verify::interpreter::program::{Action, Fence, Step, has_word, width};

/// The instructions after which a warp lets the others run, since it may be waiting for one of them.
const TIME_SLICE: u64 = 10_000;
const DEEPEST_CALL: u64 = 200;

#[derive(Clone, Copy, Default)]
pub struct Tally {
    pub executed: u64,
    pub taken: u64,
    pub diverged: u64,
}

/// What the warps of a block share.
pub struct Block<'a> {
    pub code: &'a Code<'a>,
    pub memory: BlockMemory<'a>,
    /// By function and instruction.
    pub tallies: Vec<Vec<Tally>>,
    pub fuel: u64,
    pub is_faulty: bool,
    pub printed: String,
}

/// Lanes that run together.
#[derive(Clone, Copy)]
struct Path {
    lanes: u32,
    frame: usize,
    at: usize,
    /// The innermost point at which they are awaited.
    join: Option<usize>,
}

/// A point at which lanes meet again.
struct Join {
    /// How they go on. Lanes that leave on the way are taken out.
    path: Path,
    arrived: u32,
    /// For the point after a call: the callee's frame.
    callee: Option<usize>,
}

pub struct Warp {
    threads: Vec<Geometry>,
    live: u32,
    frames: Vec<Frame>,
    joins: Vec<Join>,
    ready: Vec<Path>,
    /// Each with the lanes whose guard holds.
    at_exchange: Vec<(Path, u32)>,
    at_barrier: Vec<(Path, u32)>,
    /// The kernel's unguarded `ret`s that have been counted. Lanes that get to one early would wait there.
    returns: Vec<usize>,
}

impl Warp {
    pub fn new(code: &Code, threads: Vec<Geometry>) -> Self {
        let live = mask(threads.len() as u32) as u32;
        let (frames, ready) = (vec![new_frame(code, 0, 0)], vec![Path { lanes: live, frame: 0, at: 0, join: None }]);
        Self {
            threads,
            live,
            frames,
            joins: Vec::new(),
            ready,
            at_exchange: Vec::new(),
            at_barrier: Vec::new(),
            returns: Vec::new(),
        }
    }

    pub fn can_run(&self) -> bool {
        !self.ready.is_empty() || !self.at_exchange.is_empty()
    }

    pub fn has_ended(&self) -> bool {
        !self.can_run() && self.at_barrier.is_empty()
    }

    pub fn run(&mut self, block: &mut Block) {
        let (end, mut sources) = (block.fuel.saturating_sub(TIME_SLICE), Vec::new());
        while block.fuel > end {
            match self.ready.pop() {
                Some(path) => self.step(block, path, &mut sources),
                None if self.at_exchange.is_empty() => return,
                None => self.exchange(block),
            }
        }
        // A path may be spinning on a lock that another holds.
        self.ready.reverse();
    }

    fn step(&mut self, block: &mut Block, path: Path, sources: &mut Vec<Values>) {
        let (code, frame) = (block.code, &self.frames[path.frame]);
        let function = &code.functions[frame.function];
        let Some(step) = function.program.steps.get(path.at) else { return self.leave(code, path, true) };
        let read = |operand| frame.read(&self.threads, &block.memory, operand);
        let active = step.guard.map(read).map_or(path.lanes, |guard| lanes_where(path.lanes, |lane| guard[lane] != 0));
        block.fuel -= 1;
        let is_last = path.frame == 0 && step.action == Action::Leave && step.guard.is_none();
        let tally = &mut block.tallies[frame.function][path.at];
        if !is_last || !self.returns.contains(&path.at) {
            self.returns.extend(is_last.then_some(path.at));
            tally.executed += 1;
            tally.taken += u64::from(active != 0);
            tally.diverged += u64::from(active != 0 && active != path.lanes);
        }
        let next = Path { at: path.at + 1, ..path };
        if active == 0 {
            return self.go(code, next);
        }
        sources.clear();
        sources.extend(step.sources.iter().map(read));
        match step.action {
            Action::Branch => {
                let target = |lane: usize| match step.form.opcode {
                    _ if active >> lane & 1 == 0 => next.at,
                    Opcode::Brx => step.targets.get(sources[0][lane] as usize).map_or(next.at, |target| target.index()),
                    _ => step.targets.first().map_or(next.at, |target| target.index()),
                };
                let (mut left, mut join) = (path.lanes, path.join);
                while let Some(at) = each(left).next().map(target) {
                    let lanes = lanes_where(left, |lane| target(lane) == at);
                    if left == path.lanes && lanes != left {
                        tally.diverged += u64::from(active == path.lanes);
                        let is_awaited = |at| join.is_some_and(|join| self.is_at(join, Path { at, ..path }));
                        if let Some(at) = function.joins[path.at].filter(|&at| !is_awaited(at)) {
                            join = self.new_join(Path { at, ..path }, None);
                        }
                    }
                    left &= !lanes;
                    self.go(code, Path { lanes, at, join, ..path });
                }
            }
            Action::Leave => {
                block.is_faulty |= step.form.opcode == Opcode::Trap;
                self.leave(code, Path { lanes: active, ..path }, step.form.opcode == Opcode::Ret);
                self.go(code, Path { lanes: path.lanes & !active, ..next });
            }
            _ if step.form.effect == Effect::Call => self.call(block, step, sources, path, active),
            _ if step.fence == Fence::Barrier => self.at_barrier.push((path, active)),
            _ if is_exchange(step) => {
                self.at_exchange.push((path, active));
                let masks = sources.last().filter(|_| has_word(step.form, &["sync"]));
                let members =
                    masks.map_or(0, |masks| each(active).fold(0, |members, lane| members | masks[lane] as u32));
                if members & self.live & !path.lanes == 0 {
                    self.exchange_among(block, self.at_exchange.len() - 1);
                }
            }
            _ => {
                let first_thread = self.first_thread();
                self.frames[path.frame].execute(
                    &function.program,
                    step,
                    sources,
                    active,
                    first_thread,
                    &mut block.memory,
                );
                self.go(code, next);
            }
        }
    }

    fn first_thread(&self) -> u64 {
        self.threads[0].warp_index() * u64::from(LANES)
    }

    fn step_of<'c>(&self, code: &'c Code<'c>, path: Path) -> &'c Step<'c> {
        &code.functions[self.frames[path.frame].function].program.steps[path.at]
    }

    fn new_join(&mut self, path: Path, callee: Option<usize>) -> Option<usize> {
        self.joins.push(Join { path, arrived: 0, callee });
        Some(self.joins.len() - 1)
    }

    fn is_at(&self, join: usize, path: Path) -> bool {
        (self.joins[join].path.frame, self.joins[join].path.at) == (path.frame, path.at)
    }

    fn go(&mut self, code: &Code, path: Path) {
        match path.join.filter(|&join| self.is_at(join, path)) {
            _ if path.lanes == 0 => {}
            Some(join) => self.arrive(code, join, path.lanes),
            None => self.ready.push(path),
        }
    }

    fn arrive(&mut self, code: &Code, join: usize, lanes: u32) {
        self.joins[join].arrived |= lanes;
        let Join { path, arrived, callee } = self.joins[join];
        if arrived != path.lanes || arrived == 0 {
            return;
        }
        self.joins[join].arrived = 0;
        if let Some(callee) = callee.map(|callee| std::mem::take(&mut self.frames[callee])) {
            let results = self.step_of(code, Path { at: path.at - 1, ..path }).destinations;
            for &(register, number) in &code.functions[callee.function].formal_registers[1] {
                let Some(result) = results.get((number >> 40) as usize) else { continue };
                each(arrived)
                    .for_each(|lane| self.frames[path.frame].write(result, lane, callee.registers[register][lane]));
            }
        }
        self.go(code, path);
    }

    /// Takes lanes out of their function if they return, and else out of the kernel.
    fn leave(&mut self, code: &Code, path: Path, returns: bool) {
        let (mut passed, mut next) = (Vec::new(), path.join);
        while let Some(join) = next.filter(|&join| !returns || self.joins[join].callee.is_none()) {
            self.joins[join].path.lanes &= !path.lanes;
            passed.push(join);
            next = self.joins[join].path.join;
        }
        match next {
            Some(call) => self.arrive(code, call, path.lanes),
            None => self.live &= !path.lanes,
        }
        passed.into_iter().for_each(|join| self.arrive(code, join, 0));
    }

    fn call(&mut self, block: &mut Block, step: &Step, sources: &[Values], path: Path, active: u32) {
        let (code, depth) = (block.code, self.frames[path.frame].depth + 1);
        let after = Path { at: path.at + 1, ..path };
        let join = self.new_join(after, None);
        let Some(index) = step.sources.iter().position(|operand| operand.place == Place::Alone) else {
            return self.go(code, after);
        };
        let arguments =
            step.sources[index..].iter().zip(&sources[index..]).filter(|(operand, _)| operand.place == Place::List);
        let arguments: Vec<_> = arguments.collect();
        let symbols = &code.functions[self.frames[path.frame].function].program.symbols;
        if let (OperandKind::Symbol(callee), [(_, format), (_, list)]) = (step.sources[index].kind, &arguments[..])
            && symbols[callee.index()].variable.name.0 == b"vprintf"
        {
            for lane in each(active) {
                let parameters = [format, list].map(|values| Window::Parameter.generic(values[lane]));
                block.printed += &vprintf(&mut block.memory, self.first_thread() + lane as u64, parameters);
            }
        }
        let mut left = active;
        while let Some(address) = each(left).next().map(|lane| sources[index][lane]) {
            let lanes = lanes_where(left, |lane| sources[index][lane] == address);
            left &= !lanes;
            block.is_faulty |= depth > DEEPEST_CALL;
            let Some(function) = code.function_at(address).filter(|_| depth <= DEEPEST_CALL) else {
                self.frames[path.frame].guess(step, lanes);
                self.go(code, Path { lanes, join, ..after });
                continue;
            };
            let frame = self.callee_frame(block, step, &arguments, Path { lanes, ..path }, function);
            self.frames.push(frame);
            let frame = self.frames.len() - 1;
            let join = self.new_join(Path { lanes, join, ..after }, Some(frame));
            self.ready.push(Path { lanes, frame, at: 0, join });
        }
        self.go(code, Path { lanes: path.lanes & !active, join, ..after });
    }

    /// A `.param` formal is the caller's variable under another name. Other arguments are copied.
    fn callee_frame(
        &self,
        block: &mut Block,
        step: &Step,
        arguments: &[(&Operand, &Values)],
        path: Path,
        function: usize,
    ) -> Frame {
        let (caller, callee) = (&self.frames[path.frame], &block.code.functions[function]);
        let mut frame = new_frame(block.code, function, caller.depth + 1);
        for &(register, number) in &callee.formal_registers[0] {
            frame.registers[register] =
                arguments.get((number >> 40) as usize).map_or(Values::default(), |(_, values)| **values);
        }
        let [parameters, results] = &callee.formal_symbols;
        let inputs = parameters.iter().zip(arguments.iter().map(|&(operand, values)| (operand, Some(values))));
        for (formal, (operand, values)) in
            inputs.chain(results.iter().zip(step.destinations.iter().map(|one| (one, None))))
        {
            match (*formal, operand.kind, values) {
                (Some(formal), OperandKind::Symbol(symbol), _) => {
                    frame.symbols[formal] = caller.symbols[symbol.index()]
                }
                (Some(formal), _, Some(values)) => {
                    let address = Window::Parameter.generic(frame.symbols[formal]);
                    let bits = width(operand).min(8 * callee.program.symbols[formal].variable.size.min(8) as u32);
                    each(path.lanes).for_each(|lane| {
                        block.memory.write(self.first_thread() + lane as u64, address, bits, values[lane])
                    });
                }
                _ => {}
            }
        }
        frame
    }

    /// With nothing else to run, the lanes that wait at one kind of exchange carry it out.
    fn exchange(&mut self, block: &mut Block) {
        let (mut waiting, code) = (std::mem::take(&mut self.at_exchange), block.code);
        let form = self.step_of(code, waiting[0].0).form;
        waiting.sort_by_key(|&(path, _)| self.step_of(code, path).form == form);
        let first = waiting.partition_point(|&(path, _)| self.step_of(code, path).form != form);
        self.at_exchange = waiting;
        self.exchange_among(block, first);
    }

    /// Carries out the exchange of the waiting paths from `first` on.
    fn exchange_among(&mut self, block: &mut Block, first: usize) {
        let (paths, code) = (self.at_exchange.split_off(first), block.code);
        let mut sources = vec![Values::default(); self.step_of(code, paths[0].0).sources.len()];
        for &(path, active) in &paths {
            for (operand, gathered) in self.step_of(code, path).sources.iter().zip(&mut sources) {
                let values = self.frames[path.frame].read(&self.threads, &block.memory, operand);
                each(active).for_each(|lane| gathered[lane] = values[lane]);
            }
        }
        let present = paths.iter().fold(0, |present, (_, active)| present | active);
        for (path, active) in paths {
            let step = self.step_of(code, path);
            for lane in each(active) {
                let results = step.destinations.iter().zip(exchange(step.form, &sources, present, lane));
                results.for_each(|(operand, bits)| self.frames[path.frame].write(operand, lane, bits));
            }
            self.go(code, Path { at: path.at + 1, ..path });
        }
    }

    /// Of the lanes that wait at a `bar.red`, how many have a true predicate, and how many a false one.
    pub fn barrier_votes(&self, block: &Block) -> [u64; 2] {
        let mut votes = [0; 2];
        for &(path, active) in &self.at_barrier {
            if let Some(operand) = self.step_of(block.code, path).sources.last().filter(|operand| operand.width == 1) {
                let values = self.frames[path.frame].read(&self.threads, &block.memory, operand);
                each(active).for_each(|lane| votes[usize::from(values[lane] == 0)] += 1);
            }
        }
        votes
    }

    pub fn leave_barrier(&mut self, code: &Code, [trues, falses]: [u64; 2]) {
        for (path, active) in std::mem::take(&mut self.at_barrier) {
            let step = self.step_of(code, path);
            for operand in step.destinations {
                let result = match () {
                    _ if has_word(step.form, &["popc"]) => trues,
                    _ if has_word(step.form, &["and"]) => (falses == 0).into(),
                    _ => (trues != 0).into(),
                };
                each(active).for_each(|lane| self.frames[path.frame].write(operand, lane, result));
            }
            self.go(code, Path { at: path.at + 1, ..path });
        }
    }
}

fn is_exchange(step: &Step) -> bool {
    use Opcode::*;
    matches!(step.form.opcode, Shfl | Redux | Vote | Match | Elect | Activemask)
        || step.form.opcode == Bar && has_word(step.form, &["warp"])
}

fn new_frame(code: &Code, function: usize, depth: u64) -> Frame {
    let program = &code.functions[function].program;
    let symbols = program.symbols.iter().map(|placed| {
        let is_on_stack = matches!(placed.variable.window, Window::Local | Window::Parameter)
            && placed.variable.is_own
            && placed.address >= STACK_START;
        placed.address + if is_on_stack { depth * FRAME_SIZE } else { 0 }
    });
    Frame { function, depth, registers: vec![Values::default(); program.usages.len()], symbols: symbols.collect() }
}
