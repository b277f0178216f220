//! The natural loops of a function, and how they nest. A cycle with several entries is no loop here.

use crate::ir::{BlockId, Cfg, filled};

/// Inner loops have lower numbers than those around them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct LoopId(u32);

struct Loop {
    header: BlockId,
    parent: Option<LoopId>,
}

pub struct LoopForest {
    loops: Vec<Loop>,
    /// By block.
    innermost: Vec<Option<LoopId>>,
}

impl LoopForest {
    /// Walks back from the latches of each header, inner ones first, and steps over the loops that it has found.
    pub fn new(cfg: &Cfg) -> Self {
        let mut forest = Self { loops: Vec::new(), innermost: filled(None, cfg.block_count()) };
        // A union-find of the outermost loop found so far around each loop.
        let mut outermost: Vec<LoopId> = Vec::new();
        for &header in cfg.order().iter().rev() {
            let mut pending: Vec<_> = cfg.latches(header).filter(|&latch| cfg.dominates(header, latch)).collect();
            if pending.is_empty() {
                continue;
            }
            let id = LoopId(forest.loops.len() as u32);
            forest.loops.push(Loop { header, parent: None });
            forest.innermost[header.index()] = Some(id);
            outermost.push(id);
            while let Some(block) = pending.pop() {
                let entered = match forest.innermost[block.index()].map(|inner| find(&mut outermost, inner)) {
                    Some(found) if found == id => continue,
                    Some(inner) => {
                        (outermost[inner.index()], forest.loops[inner.index()].parent) = (id, Some(id));
                        forest.header(inner)
                    }
                    None => {
                        forest.innermost[block.index()] = Some(id);
                        block
                    }
                };
                pending.extend(cfg.predecessors(entered).iter().filter(|&&from| cfg.rank(from).is_some()));
            }
        }
        forest
    }

    pub fn header(&self, id: LoopId) -> BlockId {
        self.loops[id.index()].header
    }

    /// The loops around a block, innermost first.
    pub fn loops_around(&self, block: BlockId) -> impl Iterator<Item = LoopId> {
        std::iter::successors(self.innermost[block.index()], |inner| self.loops[inner.index()].parent)
    }
}

impl LoopId {
    fn index(self) -> usize {
        self.0 as usize
    }
}

fn find(outermost: &mut [LoopId], mut id: LoopId) -> LoopId {
    while outermost[id.index()] != id {
        outermost[id.index()] = outermost[outermost[id.index()].index()];
        id = outermost[id.index()];
    }
    id
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::ir::Function;
    use crate::isa::Opcode;
    use crate::syntax::Module;

    /// For each `#` of a body, the headers of the loops around it, each as the number of its own first `#`.
    fn nests(body: &str) -> Vec<Vec<usize>> {
        let body = body.replace('#', "not.pred %p, %p;");
        let source = format!(".version 8.0\n.target sm_90\n.entry k() {{ .reg .pred %p; {body} ret; }}");
        let module = Module::parse(source.as_bytes()).unwrap();
        let function = Function::parse(&module, &module.functions[0]).unwrap();
        let cfg = Cfg::new(&function);
        let forest = LoopForest::new(&cfg);
        let marks = function.instructions().filter(|(_, instruction)| instruction.form.opcode == Opcode::Not);
        let blocks: Vec<_> = marks.map(|(id, _)| cfg.block_of(id)).collect();
        let number = |id| blocks.iter().position(|&block| block == forest.header(id)).unwrap();
        blocks.iter().map(|&block| forest.loops_around(block).map(number).collect()).collect()
    }

    #[test]
    fn loops_nest_and_follow_each_other() {
        let found = nests("# A: # B: # @%p bra B; # C: # @%p bra C; @%p bra A; #");
        assert_eq!(found, [&[][..], &[1], &[2, 1], &[1], &[4, 1], &[]]);
    }

    #[test]
    fn latches_of_one_header_make_one_loop_without_its_exits() {
        let found = nests("A: # @%p bra A; # @%p bra B; # ret; B: # @%p bra A; #");
        assert_eq!(found, [&[0][..], &[0], &[], &[0], &[]]);
    }

    #[test]
    fn a_header_need_not_come_first() {
        assert_eq!(nests("bra TEST; BODY: # TEST: # @%p bra BODY;"), [[1], [1]]);
    }

    #[test]
    fn unreachable_code_and_a_cycle_with_two_entries_are_no_loops() {
        assert_eq!(nests("A: # bra B; # B: @%p bra A; ret; C: # bra C;"), [&[0][..], &[], &[]]);
        assert_eq!(nests("OUT: # @%p bra B; A: # B: # @%p bra A; @%p bra OUT;"), [[0], [0], [0]]);
    }
}
