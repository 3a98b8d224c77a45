"""Basic blocks, in an order that lets a diverged warp meet again as early as it can.

Each block has a mask of the lanes that wait at it. A warp runs the blocks in this order, each with
its waiting lanes, and leaves a loop only when no lane goes round again. So it issues both sides of
a divergent branch, and what follows them once.
"""

from collections import defaultdict

from support.cuda_emulation.ptx.parsing import Label

JUMPS = ("bra", "bra.uni", "ret", "ret.uni", "exit")


class Flow:
    def __init__(self, code):
        self.blocks, starts = [[]], {}
        for step in code:
            if isinstance(step, Label):
                self.blocks += [[]] if self.blocks[-1] else []
                starts[step] = len(self.blocks) - 1
            else:
                self.blocks[-1].append(step)
                self.blocks += [[]] if step.opcode in JUMPS else []
        self.taken, self.next = {}, {}  # where a block's jump leads, and where its other lanes go
        for index, block in enumerate(self.blocks[:-1]):
            last = block[-1]
            if last.opcode in JUMPS and last.operands:
                self.taken[index] = starts[last.scope[last.operands[0]]]
            if last.opcode not in JUMPS or last.guard:
                self.next[index] = index + 1
        self._after, self._before = defaultdict(list), defaultdict(list)
        for source, target in [*self.taken.items(), *self.next.items()]:
            self._after[source].append(target)
            self._before[target].append(source)

    def leading_to(self, targets, among):
        found, queue = set(targets), list(targets)
        while queue:
            new = among.intersection(self._before[queue.pop()]) - found
            found |= new
            queue += new
        return found

    def order(self, among):
        """Blocks, and lists for loops, each after all that lead to it (Kosaraju's algorithm)."""
        finished, unseen = [], set(among)
        for root in sorted(among):
            path = [root] if root in unseen else []
            while path:
                unseen.discard(path[-1])
                if ahead := [block for block in self._after[path[-1]] if block in unseen]:
                    path.append(ahead[0])
                else:
                    finished.append(path.pop())
        left = set(among)
        for head in reversed(finished):
            if head in left:
                loop = self.leading_to([head], left)
                left -= loop
                is_loop = len(loop) > 1 or head in self._after[head]
                yield [head, *self.order(loop - {head})] if is_loop else head
