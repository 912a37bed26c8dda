"""The modes of tests/programs/record/shapes.c, each with the callers that its samples must have."""

SHAPES = {
    "before_main": ["before_main"],
    "sparse_alloca": ["main", "sparse_alloca"],
    "in_threads": ["sparse_thread", *["sparse_nest"] * 6],
    "in_child": ["main", "in_child", "sparse_alloca"],
    "realigned": ["main", "realigned"],
    "nested_signals": ["main", "nested_signals", "outer_handler", "inner_handler"],
    "call_null": ["main", "call_null", "fault_handler"],
    "in_coroutine": ["coroutine", "sparse_nest", "sparse_nest"],
    "at_exit": ["main", "at_exit", "never_returns"],
}
