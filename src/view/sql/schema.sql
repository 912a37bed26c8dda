-- The database of `sonde export --format sqlite` and `sonde sql`. docs/reference/sql.md is its manual.
--
-- SQLite keeps only the comments inside a statement, so each one has its summary after the opening
-- parenthesis. The fillers in this folder give a row's values in the order of its columns here.
-- Add columns at the end; raise SQL_SCHEMA_VERSION if one goes or changes its meaning.

CREATE TABLE facts ( -- What was measured, and how much was missed
  name TEXT, -- as in `sonde report --format json`
  value
);

CREATE TABLE notes ( -- The same in words, with the recorder's warnings
  kind TEXT, -- measured, missed, damage, omitted or note
  text TEXT
);

CREATE TABLE images ( -- Programs, libraries, the kernel and generated code
  id INTEGER PRIMARY KEY,
  name TEXT,
  path TEXT,
  kind TEXT, -- file, kernel, anonymous or script
  build_id TEXT,
  self INTEGER, -- samples that were running here
  total INTEGER, -- samples that have it in their stack, once each
  self_weight INTEGER, -- the same two in the event's unit
  total_weight INTEGER,
  language TEXT -- NULL unless it is a script
);

CREATE TABLE code ( -- Each function; its inlined copies are the same function
  id INTEGER PRIMARY KEY,
  image_id INTEGER REFERENCES images, -- NULL for [truncated]
  symbol TEXT, -- demangled, or IMAGE+0xSTART
  mangled TEXT, -- NULL in code without a name
  address INTEGER, -- NULL if it was only seen inlined
  file TEXT, -- where it is declared
  line INTEGER,
  self INTEGER,
  total INTEGER,
  self_weight INTEGER,
  total_weight INTEGER,
  self_waiting INTEGER, -- the part of self that was off the CPU
  waiting INTEGER, -- the same part of total
  calls INTEGER, -- NULL unless `sonde calls` counted them
  language TEXT, -- python, java, javascript or go; NULL for other native code
  is_runtime INTEGER -- 1 in an interpreter or a virtual machine
);

CREATE TABLE places ( -- Each address, with a row for each level of inlining there
  id INTEGER PRIMARY KEY,
  code_id INTEGER REFERENCES code,
  outer_id INTEGER REFERENCES places, -- what it was inlined into; NULL in the real function
  address INTEGER, -- the image's own; negative from 2^63 on, so show it with printf('%x')
  file TEXT,
  line INTEGER,
  is_return INTEGER -- 1 if the address follows the call that the row is about
);

CREATE TABLE stacks ( -- The tree of stacks: each is its parent and one more frame
  id INTEGER PRIMARY KEY,
  parent_id INTEGER REFERENCES stacks, -- NULL for an outermost frame
  last_id INTEGER, -- the stacks that start with this one are those from id to last_id
  place_id INTEGER REFERENCES places, -- the innermost place of the frame
  depth INTEGER, -- its number of frames
  truncated INTEGER -- 1 if its outer frames are missing
);

CREATE TABLE tasks ( -- Each thread, for as long as its names stay the same
  id INTEGER PRIMARY KEY,
  pid INTEGER,
  tid INTEGER,
  process TEXT,
  thread TEXT,
  count INTEGER, -- its samples
  weight INTEGER,
  waiting INTEGER -- the part of count that was off the CPU
);

CREATE TABLE sums ( -- The samples of each stack and task, for every kind of capture
  stack_id INTEGER REFERENCES stacks,
  task_id INTEGER REFERENCES tasks,
  count INTEGER,
  weight INTEGER,
  waiting INTEGER,
  calls INTEGER, -- that made this stack; NULL unless `sonde calls` counted them
  PRIMARY KEY (stack_id, task_id)
) WITHOUT ROWID;

CREATE TABLE line_sums ( -- The samples of each source line; `sonde calls` has costs instead
  place_id INTEGER REFERENCES places, -- one of that line's
  self INTEGER,
  total INTEGER,
  self_weight INTEGER,
  total_weight INTEGER
);

CREATE TABLE edges ( -- Each function with each one that it calls, inlined or not
  caller_id INTEGER REFERENCES code,
  callee_id INTEGER REFERENCES code,
  total INTEGER, -- samples that have this call in their stack, once each; NULL if no stack has it
  total_weight INTEGER,
  calls INTEGER -- NULL unless they were counted
);

CREATE TABLE folded ( -- The lines of `sonde export --format folded`
  stack TEXT, -- thread;outermost;...;innermost
  count INTEGER
);

CREATE TABLE samples ( -- Each sample, in the order of time
  time_ns INTEGER, -- since the start of the capture
  task_id INTEGER REFERENCES tasks,
  stack_id INTEGER REFERENCES stacks,
  cpu INTEGER,
  count INTEGER, -- above 1 where one row stands for a longer wait, up to time_ns
  weight INTEGER, -- of all those
  waiting INTEGER -- the part of count that was off the CPU: none or all
);

CREATE TABLE waits ( -- Each wait that the scheduler timed, with what ended it
  time_ns INTEGER, -- of its start
  duration_ns INTEGER,
  task_id INTEGER REFERENCES tasks, -- the waiter's, also under --wakers
  stack_id INTEGER REFERENCES stacks,
  place_id INTEGER REFERENCES places, -- the one that gets the wait's Self in a report
  waker TEXT, -- thread, exit, kernel_thread, outsider, timer, interrupt, unknown, or none yet
  waker_task_id INTEGER REFERENCES tasks,
  waker_stack_id INTEGER REFERENCES stacks,
  waker_place_id INTEGER REFERENCES places -- the innermost outside the standard libraries too
);

CREATE TABLE syscalls ( -- Each system call of a trace, in the order of entry
  time_ns INTEGER,
  task_id INTEGER REFERENCES tasks,
  stack_id INTEGER REFERENCES stacks, -- its innermost frame is the call itself
  name TEXT,
  args TEXT, -- a JSON object, as in `sonde trace --format json`
  result INTEGER, -- -1 for a failure; NULL if it did not return
  errno TEXT, -- such as ENOENT; NULL unless it failed
  duration_ns INTEGER -- if it did not return, for how long it was seen open
);

CREATE TABLE syscall_sums ( -- The system calls of each task, by name and outcome
  task_id INTEGER REFERENCES tasks,
  name TEXT,
  errno TEXT,
  returned INTEGER, -- 0 or 1
  calls INTEGER,
  total_ns INTEGER,
  min_ns INTEGER,
  max_ns INTEGER
);

CREATE TABLE costs ( -- From `sonde calls`: how often each instruction ran
  place_id INTEGER REFERENCES places,
  count INTEGER
);

CREATE TABLE arcs ( -- From `sonde calls`: each call site with each function that it called
  site_id INTEGER REFERENCES places,
  callee_id INTEGER REFERENCES code,
  calls INTEGER,
  inclusive INTEGER -- instructions while such a call was open, once each
);

CREATE TABLE branches ( -- Taken branches; from `sonde calls`, only the jumps within functions
  from_id INTEGER REFERENCES places,
  to_id INTEGER REFERENCES places,
  kind TEXT, -- conditional, jump, call, return, signal, signal_return or abort
  count INTEGER, -- how often it was taken
  executions INTEGER -- taken or not
);

CREATE TABLE runs ( -- From `sonde branches`: instructions that ran one after another
  first_id INTEGER REFERENCES places,
  last_id INTEGER REFERENCES places,
  size INTEGER, -- in bytes
  kind TEXT, -- of the branch that ended it; NULL if none did
  count INTEGER
);

CREATE VIEW functions ( -- The rows of `sonde report`, heaviest first
  symbol, image, self, total
) AS SELECT symbol, image, self, total FROM function_details;

CREATE VIEW function_details ( -- The same with shares, weights, calls and source
  symbol, image, self, total, self_percent, total_percent, self_weight, total_weight,
  self_waiting, waiting, calls, file, line, code_id, language
) AS
SELECT symbol, i.name, c.self, c.total,
  round(100.0 * c.self_weight / (SELECT value FROM facts WHERE name = 'selected_weight'), 4),
  round(100.0 * c.total_weight / (SELECT value FROM facts WHERE name = 'selected_weight'), 4),
  c.self_weight, c.total_weight, self_waiting, waiting, calls, file, line, c.id, c.language
FROM code c LEFT JOIN images i ON i.id = image_id
WHERE c.total > 0
ORDER BY c.self_weight DESC, c.self DESC, c.total_weight DESC, c.total DESC, c.id;

CREATE VIEW locations ( -- Each place with its names, to join to any id of a place
  place_id, symbol, image, address, file, line, language
) AS
SELECT p.id, symbol, i.name, iif(i.kind = 'script', NULL, printf('0x%x', p.address)),
  p.file, p.line, c.language
FROM places p JOIN code c ON c.id = code_id JOIN images i ON i.id = image_id;

CREATE VIEW lines ( -- Source lines, heaviest first
  file, line, symbol, image, self, total, self_weight, total_weight, language
) AS
SELECT file, line, symbol, image, self, total, self_weight, total_weight, language
FROM (
  SELECT * FROM line_sums
  UNION ALL
  SELECT min(place_id), sum(count), sum(count), sum(count), sum(count)
  FROM costs JOIN places p ON p.id = place_id GROUP BY code_id, file, line
) JOIN locations USING (place_id)
ORDER BY self_weight DESC, total_weight DESC, place_id;

CREATE VIEW callers ( -- Who calls whom, heaviest first
  caller, callee, total, total_weight, calls, caller_image, callee_image
) AS
SELECT a.symbol, b.symbol, e.total, e.total_weight, e.calls, ai.name, bi.name
FROM edges e JOIN code a ON a.id = caller_id JOIN code b ON b.id = callee_id
  LEFT JOIN images ai ON ai.id = a.image_id LEFT JOIN images bi ON bi.id = b.image_id
ORDER BY e.total_weight DESC, e.calls DESC;

CREATE VIEW backtraces ( -- Each stack as text, to join to any id of a stack
  stack_id,
  symbol, -- the innermost function
  frames -- outermost;...;innermost, worked out only for the rows that are asked for
) AS
SELECT s.id, c.symbol, iif(s.truncated, '[truncated];', '') || (
  WITH RECURSIVE up (parent_id, outer_id, frames) AS (
    SELECT s.parent_id, p.outer_id, c.symbol
    UNION ALL
    SELECT iif(up.outer_id, up.parent_id, t.parent_id), q.outer_id, d.symbol || ';' || frames
    FROM up LEFT JOIN stacks t ON t.id = up.parent_id
      JOIN places q ON q.id = coalesce(up.outer_id, t.place_id) JOIN code d ON d.id = q.code_id)
  SELECT frames FROM up WHERE parent_id IS NULL AND outer_id IS NULL)
FROM stacks s JOIN places p ON p.id = s.place_id JOIN code c ON c.id = p.code_id;

CREATE VIEW threads ( -- Each thread under its latest name, heaviest first
  pid, tid, process, thread, count, weight, waiting
) AS
SELECT pid, tid, process, thread, g.count, g.weight, g.waiting
FROM (
  SELECT max(id) AS id, sum(count) AS count, sum(weight) AS weight, sum(waiting) AS waiting
  FROM tasks WHERE count > 0 GROUP BY pid, tid, process
) g JOIN tasks USING (id)
ORDER BY g.weight DESC, tid;

CREATE VIEW processes ( -- Each process, heaviest first; an exec starts another row
  pid, process, threads, count, weight, waiting
) AS
SELECT pid, process, count(*), sum(count), sum(weight), sum(waiting)
FROM threads GROUP BY pid, process ORDER BY sum(weight) DESC, pid;

CREATE VIEW timeline ( -- Each sample with its thread and the function that was running
  time_ns, pid, tid, thread, cpu, symbol, image, count, weight, waiting, stack_id
) AS
SELECT time_ns, pid, tid, thread, cpu,
  -- Unlike a join, these cost nothing in a query that does not use them.
  (SELECT symbol FROM stacks JOIN locations USING (place_id) WHERE id = stack_id),
  (SELECT image FROM stacks JOIN locations USING (place_id) WHERE id = stack_id),
  s.count, s.weight, s.waiting, stack_id
FROM samples s LEFT JOIN tasks t ON t.id = task_id;

CREATE VIEW wakeups ( -- Each wait with the threads and functions of its waiter and its waker
  time_ns, duration_ns, pid, tid, thread, symbol,
  waker, waker_pid, waker_tid, waker_thread, waker_symbol, stack_id, waker_stack_id
) AS
SELECT time_ns, duration_ns, a.pid, a.tid, a.thread,
  (SELECT symbol FROM locations l WHERE l.place_id = w.place_id),
  waker, nullif(b.pid, 0), nullif(b.tid, 0), b.thread,
  (SELECT symbol FROM locations l WHERE l.place_id = w.waker_place_id),
  stack_id, waker_stack_id
FROM waits w LEFT JOIN tasks a ON a.id = task_id LEFT JOIN tasks b ON b.id = waker_task_id;

CREATE VIEW trace ( -- Each system call with its thread
  time_ns, pid, tid, thread, name, args, result, errno, duration_ns, stack_id
) AS
SELECT time_ns, pid, tid, thread, name, args, result, errno, duration_ns, stack_id
FROM syscalls LEFT JOIN tasks t ON t.id = task_id;

CREATE VIEW syscall_summary ( -- System calls by name, longest first
  name, calls, errors, unfinished, total_ns, mean_ns, min_ns, max_ns
) AS
SELECT name, sum(calls), sum(calls * (errno IS NOT NULL)), sum(calls * (NOT returned)),
  sum(total_ns), sum(total_ns) / sum(calls), min(min_ns), max(max_ns)
FROM syscall_sums GROUP BY name ORDER BY sum(total_ns) DESC, name;

CREATE VIEW syscall_errors ( -- Failed system calls, commonest first
  name, errno, calls
) AS
SELECT name, errno, sum(calls) FROM syscall_sums WHERE errno IS NOT NULL
GROUP BY name, errno ORDER BY sum(calls) DESC, name, errno;

CREATE VIEW hot_branches ( -- Branches with the names of both ends, commonest first
  kind, count, executions, from_symbol, from_address, from_file, from_line,
  to_symbol, to_address, to_file, to_line
) AS
SELECT kind, count, executions, a.symbol, a.address, a.file, a.line,
  b.symbol, b.address, b.file, b.line
FROM branches JOIN locations a ON a.place_id = from_id JOIN locations b ON b.place_id = to_id
ORDER BY count DESC;
