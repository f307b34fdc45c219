import pytest

from tests.analysis.project import Project

STORE = """
    export function load() {}
    export default class Store {
      constructor() {}
      save(): this { return this }
    }
"""
LIBRARY = {
    "src/disk.ts": STORE,
    "src/cloud.ts": STORE,
    "src/index.ts": """
        export * from './cloud'
        export { default as Disk } from './disk'
        export * as disk from './disk'
    """,
    "tsconfig.json": '{ // shared\n "extends": "./tsconfig.base", }',
    "tsconfig.base.json": '{"compilerOptions": {"baseUrl": "src", /* c */ "paths": {"@/*": ["./*"],}}}',
    "packages/ui/package.json": '{"name": "@acme/ui", "main": "dist/main.js"}',
    "packages/ui/src/main.tsx": "export const load = () => 1; export const Button = memo(() => <b/>)",
}


def calls(code):
    return Project(LIBRARY | {"src/main.tsx": code}).targets("src/main.tsx:run")


@pytest.mark.parametrize(
    ("code", "target"),
    [
        ("import { load } from './disk'; function run() { load() }", "src/disk.ts:load"),
        ("import { load as f } from './cloud.js'; const run = () => f()", "src/cloud.ts:load"),
        ("import * as d from '@/disk'; function run() { d.load() }", "src/disk.ts:load"),
        ("import { load } from 'cloud'; function run() { load() }", "src/cloud.ts:load"),
        ("import { load } from '.'; function run() { load() }", "src/cloud.ts:load"),
        ("import { disk } from '.'; function run() { disk.load() }", "src/disk.ts:load"),
        ("async function run() { const { load } = await import('./disk'); load() }", "src/disk.ts:load"),
        ("import { load } from '@acme/ui'; function run() { load() }", "packages/ui/src/main.tsx:load"),
        (
            "import { Button } from '@acme/ui'; const run = () => <p><Button/></p>",
            "packages/ui/src/main.tsx:Button",
        ),
        (
            "import { load } from './disk'; function run() { load(); function load() {} }",
            "src/main.tsx:run.load",
        ),
        ("import { load } from './disk'; function run() { { let load } load() }", "src/disk.ts:load"),
    ],
)
def test_a_name_in_two_modules_is_told_apart(code, target):
    assert calls(code) == {target}


@pytest.mark.parametrize(
    "code",
    [
        "function run() { load() }",
        "import { load } from 'js-yaml'; function run() { load() }",
        "import { load } from './disk'; function run({ load }) { load() }",
        "import { load } from './disk'; function run() { if (1) { var load } load() }",
        "import { Doc } from 'mongoose'; function run(x: Doc) { x.save() }",
    ],
)
def test_a_shadowed_or_outside_name_leads_nowhere(code):
    assert calls(code) == set()


@pytest.mark.parametrize(
    "code",
    [
        "function run(x?: Disk | null) { x?.save().save() }",
        "function run(x: any) { (x as Disk).save() }",
        "async function run(x: Promise<Disk[]>) { for (const y of await x) y.save() }",
        "function run(x: Map<string, Disk>) { x.get('')!.save() }",
        "function run(x: Disk[]) { x.forEach(y => y.save()) }",
        "function run<T extends Disk>(x: T) { x.save() }",
        "class Box<T> { item: T }; function run(x: Box<Disk>) { x.item.save() }",
        "class A { constructor(readonly x: Disk) {} }; function run(a: A) { a.x.save() }",
        "class A { get x() { return new Disk() } }; function run(a: A) { a.x.save() }",
        "type Props = { x: Disk }; function run({ x }: Props) { x.save() }",
        "function run({ x }: { x: Disk }) { x.save() }",
        "let x; function setUp() { x = new Disk() }; function run() { x.save() }",
    ],
)
def test_a_receiver_is_known_by_its_type(code):
    assert calls(f"import {{ Disk }} from '.'; {code}") == {"src/disk.ts:Store.save"}


def test_an_unknown_receiver_gives_guesses():
    assert calls("function run(x) { x.save() }") == {"src/disk.ts:Store.save?", "src/cloud.ts:Store.save?"}


def test_classes_extend_and_implement():
    code = """
        import Store from './disk'
        interface Saving { save(): void }
        class Cached extends Store implements Saving {
          constructor() { super() }
          save() { super.save() }
          later = () => [1].map(() => this.save())
        }
        new Cached()
    """
    project = Project(LIBRARY | {"src/a.ts": code})

    assert project.targets("src/a.ts:Cached", "inherits") == {"src/disk.ts:Store", "src/a.ts:Saving"}
    assert project.targets("src/a.ts:Cached.save", "overrides") == {
        "src/disk.ts:Store.save",
        "src/a.ts:Saving.save",
    }
    assert project.targets("src/a.ts:Cached.save") == {"src/disk.ts:Store.save"}
    assert project.targets("src/a.ts:Cached.constructor") == {"src/disk.ts:Store.constructor"}
    assert project.targets("src/a.ts:Cached.later") == {"src/a.ts:Cached.save"}
    assert project.targets("src/a.ts") == {"src/a.ts:Cached", "src/a.ts:Cached.constructor"}


@pytest.mark.parametrize(
    ("module", "use", "targets"),
    [
        ("exports.load = function () {}", "require('./a').load()", ["load"]),
        ("function f() {}\nmodule.exports = { load: f }", "const { load } = require('./a'); load()", ["f"]),
        ("module.exports = { load() {} }", "import a from './a'; a.load()", ["load"]),
        ("module.exports = function load() {}", "const a = require('./a'); a()", ["load"]),
        ("module.exports = require('./c')", "require('./a').load()", None),
        ("export const api = { load() {} }", "import { api } from './a'; api.load()", ["api.load"]),
        (
            "function A() {}\nA.prototype.load = function () {}\nmodule.exports = A",
            "const A = require('./a'); new A().load()",
            ["A", "A.load"],
        ),
    ],
)
def test_commonjs_objects_and_prototypes(module, use, targets):
    project = Project({"a.js": module, "b.js": use, "c.js": "exports.load = () => {}"})

    assert project.targets("b.js") == ({f"a.js:{name}" for name in targets} if targets else {"c.js:load"})


def test_a_test_is_named_by_its_title():
    code = """
        import { load } from './disk'
        describe('disk', () => {
          it('loads a file', () => { load() })
          it('loads a file', () => {})
          test.each([1])('loads %s', async function () {})
        })
    """
    project = Project(LIBRARY | {"src/disk.test.ts": code, "src/other.ts": code})

    assert project.tests("src/disk.test.ts") == {"loads a file", "loads a file (2)", "loads %s"}
    assert project.targets("src/disk.test.ts:loads a file") == {"src/disk.ts:load"}
    assert project.tests("src/other.ts") == set()
