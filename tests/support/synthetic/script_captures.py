"""Captures of programs in Python, Java, JavaScript and Go, whose every figure is known."""

from support.capture_format import Builder, Code, script


def interpreter(name):
    """A function of a runtime's own native code."""
    return Code(name, "/usr/bin/python3.11", is_runtime=True)


EVAL = interpreter("_PyEval_EvalFrameDefault")
MALLOC = Code("malloc", "/lib/libc.so.6")


def java(name, file=None, line=0, declared=0):
    return script(name, file, line, declared, "java")


def javascript(name, file=None, line=0, declared=0):
    return script(name, file, line, declared, "javascript")


def go(name, file=None, line=0, declared=0):
    return Code(name, file=file, line=line, declared=declared, native_language="go")


def every_language(path):
    """Ten samples for each kind of code, in a stack of its own, in the order of their names."""
    made = Builder()
    for code in [script("a_python", "/srv/app.py", 3, 1), java("b.Java.run", "b/Java.java", 3, 2),
                 javascript("c_javascript", "/srv/app.js", 3, 1), go("d.goes"),
                 script("e_ruby", "/srv/app.rb", 3, 1, "ruby"), interpreter("f_runtime"),
                 "g_program", Code("h_library", "/lib/libc.so.6"), Code("i_kernel", "[kernel]"),
                 Code("j_generated", "[jit]")]:
        made.sample([code], 10)
    return made.save(path)


def namesakes(root="/srv", shift=0, cart=4):
    """Python modules and JavaScript callbacks that share their names. `shift` moves every line."""
    def module(file):
        return script("<module>", f"{root}/{file}", 2 + shift, 1)

    def callback(line):
        return javascript("(anonymous)", f"{root}/web.js", line + 1 + shift, line + shift)

    made = Builder().sample([module("app.py")], 1)
    made.sample([module("app.py"), module("shop/__init__.py")], 2)
    made.sample([module("app.py"), module("vendor/shop/__init__.py")], 3)
    total = script("Cart.total", f"{root}/shop/cart.py", 7 + shift, 5 + shift)
    made.sample([module("app.py"), total], cart)
    return made.sample([callback(10)], 5).sample([callback(20)], 6)
