from tyval._core.loops.blocks import BlockPlan

KERNEL: int

def pack_loop(body: BlockPlan, cell_count: int, stops: bool, keeps_all: bool) -> bytes: ...
