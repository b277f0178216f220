//! The sizes of a launch and the place of one thread in it, invented or given.

use std::fmt;

use fastrand::Rng;

use super::inputs::{Inputs, Site};
use super::partial::Partial;
use super::usage::{Content, Usage};
use super::values::{edge_integer, mix, pick};
use crate::isa::SpecialRegister;
use crate::launch::Launch;
use crate::semantics::warp::LANES;
use crate::syntax::FunctionOutline;

const MOST_THREADS: u64 = 1024;
const LARGEST_BLOCK: [u64; 3] = [1024, 1024, 64];
const LARGEST_GRID: [u64; 3] = [(1 << 31) - 1, 65535, 65535];
/// In the order of [`Geometry::numbers`].
const REGISTERS: [&str; 4] = ["%tid", "%ntid", "%ctaid", "%nctaid"];

#[derive(Clone, Copy, Debug)]
pub struct Geometry {
    thread: [u64; 3],
    block_size: [u64; 3],
    block: [u64; 3],
    grid_size: [u64; 3],
}

impl Geometry {
    pub fn new(outline: &FunctionOutline, inputs: &mut Inputs) -> Self {
        let rng = &mut Rng::with_seed(mix(inputs.trial.control_seed, 0));
        let mut drawn = Self::draw(rng, inputs);
        for (site, number) in drawn.numbers().into_iter().flatten().enumerate() {
            *number = inputs.trial.pins.get(&Site::Geometry(site as u8)).copied().unwrap_or(*number);
        }
        // A pinned size holds, unless its index is pinned too.
        let is_pinned =
            |row: usize, axis: usize| inputs.trial.pins.contains_key(&Site::Geometry((3 * row + axis) as u8));
        for (row, axis) in [0, 2].into_iter().flat_map(|row| (0..3).map(move |axis| (row, axis))) {
            if is_pinned(row + 1, axis) && !is_pinned(row, axis) {
                let numbers = drawn.numbers();
                numbers[row][axis] %= numbers[row + 1][axis].max(1);
            }
        }
        let mut order = pick(rng, &[[0, 1, 2], [0, 1, 2], [1, 0, 2], [2, 1, 0]]);
        order.sort_by_key(|&axis| !is_pinned(1, axis));
        let mut geometry = drawn.made_legal(outline, order);
        for (site, &mut number) in geometry.numbers().into_iter().flatten().enumerate() {
            let usage = Usage { content: Content::Integer, steers: true };
            inputs.note(Site::Geometry(site as u8), None, usage, Partial::exact(number, 32));
        }
        geometry
    }

    /// The first thread of a block of a given launch.
    pub fn given(launch: &Launch, block: [u32; 3]) -> Self {
        let [block_size, block, grid_size] = [launch.block, block, launch.grid].map(|sizes| sizes.map(u64::from));
        Self { thread: [0; 3], block_size, block, grid_size }
    }

    /// Bounds checks let few threads through but the first, so those come up often.
    fn draw(rng: &mut Rng, inputs: &Inputs) -> Self {
        let distribution = inputs.control;
        let block_size =
            [pick(rng, &[1, 7, 32, 32, 32, 64, 128, 256, 1024]), pick(rng, &[1, 1, 2, 4, 32]), rng.u64(1..3)];
        let spread = pick(rng, &[1, 1, 4, MOST_THREADS, MOST_THREADS]);
        let thread =
            block_size.map(|size| if distribution.wants_edge(rng) { size - 1 } else { rng.u64(..size.min(spread)) });
        let spread = pick(rng, &[1, 1, 3]);
        let mut index = |limit: u64| match distribution.wants_edge(rng) {
            true => (edge_integer(rng, 32, &[]) as u32).min(limit as u32).into(),
            false => rng.u64(..spread),
        };
        let block = LARGEST_GRID.map(|size| index(size - 1));
        let grid_size = LARGEST_GRID.map(index);
        let is_large = rng.bool();
        Self {
            thread,
            block_size,
            block,
            grid_size: grid_size.map(|size| size + if is_large { distribution.size(rng) } else { 0 }),
        }
    }

    /// Grows the sizes to hold the indices, within the limits. Axes early in `order` get their threads first.
    fn made_legal(mut self, outline: &FunctionOutline, order: [usize; 3]) -> Self {
        let mut room = outline.max_threads.unwrap_or(MOST_THREADS).min(MOST_THREADS);
        for axis in order {
            let wanted = self.block_size[axis].max(self.thread[axis].saturating_add(1));
            let size = outline.required_threads.map_or(wanted.min(room), |required| required[axis]);
            self.block_size[axis] = size.min(LARGEST_BLOCK[axis]);
            room = (room / self.block_size[axis]).max(1);
            self.thread[axis] %= self.block_size[axis];
            self.block[axis] %= LARGEST_GRID[axis];
            self.grid_size[axis] = self.grid_size[axis].clamp(self.block[axis] + 1, LARGEST_GRID[axis]);
        }
        self
    }

    fn numbers(&mut self) -> [&mut [u64; 3]; 4] {
        [&mut self.thread, &mut self.block_size, &mut self.block, &mut self.grid_size]
    }

    fn rank(&self) -> u64 {
        self.thread[0] + self.block_size[0] * (self.thread[1] + self.block_size[1] * self.thread[2])
    }

    pub fn lane(&self) -> u32 {
        self.rank() as u32 % LANES
    }

    pub fn warp_index(&self) -> u64 {
        self.rank() / u64::from(LANES)
    }

    pub fn warp_count(&self) -> u64 {
        self.block_size.iter().product::<u64>().div_ceil(LANES.into())
    }

    /// The threads of a warp of this block, by lane. The last warp may be short.
    pub fn warp(self, index: u64) -> impl Iterator<Item = Self> {
        let ([x, y, z], first) = (self.block_size, index * u64::from(LANES));
        let ranks = first..(x * y * z).min(first + u64::from(LANES));
        ranks.map(move |rank| Self { thread: [rank % x, rank / x % y, rank / (x * y)], ..self })
    }

    /// The first thread of this block, and that of the grid.
    pub fn first_threads(self) -> [Self; 2] {
        [Self { thread: [0; 3], ..self }, Self { thread: [0; 3], block: [0; 3], ..self }]
    }

    /// The value of a special register that follows from the launch, and the site that it mainly depends on.
    pub fn special(mut self, register: SpecialRegister) -> Option<(u64, Site)> {
        let own = 1_u32 << self.lane();
        let of_lane = match register.name().split_once('.') {
            Some((name, axis)) => {
                let (row, axis) = (REGISTERS.iter().position(|&one| one == name)?, "xyz".find(axis)?);
                return Some((self.numbers()[row][axis], Site::Geometry((3 * row + axis) as u8)));
            }
            None => match register.name() {
                "%laneid" => self.lane(),
                "%warpid" => self.warp_index() as u32,
                "%lanemask_eq" => own,
                "%lanemask_lt" => own - 1,
                "%lanemask_le" => own | (own - 1),
                "%lanemask_ge" => !(own - 1),
                "%lanemask_gt" => !(own | (own - 1)),
                _ => return None,
            },
        };
        Some((of_lane.into(), Site::Geometry(0)))
    }
}

impl fmt::Display for Geometry {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { thread, block_size, block, grid_size } = self;
        write!(out, "thread {thread:?} of {block_size:?} in block {block:?} of {grid_size:?}")
    }
}
