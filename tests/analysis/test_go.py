import pytest

from tests.analysis.project import Project

TYPES = "type Store struct{}\nfunc Load() {}\nfunc Open() (*Store, error) { return &Store{}, nil }\n"
LIBRARY = {
    "go.mod": "module example.com/app\n",
    "disk/store.go": f"package disk\n{TYPES}",
    "disk/save.go": "package disk\nfunc (s *Store) Save(name string) error { Load(); return nil }\n",
    "go-cloud/store.go": f"package cloud\n{TYPES}func (s Store) Save(tries int) error {{ return nil }}\n",
}
HEAD = 'package main\nimport (\n"example.com/app/disk"\n"example.com/app/go-cloud"\n"other.org/lib"\n)\n'


def build(code):
    return Project(LIBRARY | {"main.go": f"{HEAD}{code}\n"})


@pytest.mark.parametrize(
    ("code", "targets"),
    [
        ("func run() { disk.Load() }", {"disk/store.go:Load"}),
        ("func run() { cloud.Load() }", {"go-cloud/store.go:Load"}),
        ('import d "example.com/app/go-cloud"\nfunc run() { d.Load() }', {"go-cloud/store.go:Load"}),
        ('import . "example.com/app/disk"\nfunc run() { Load() }', {"disk/store.go:Load"}),
        ("func run() { lib.Load(); Load() }", set()),
        ("func run(disk lib.Disk) { disk.Load(); disk.Save() }", set()),
        ("func run() { if disk := 1; disk > 0 {}; disk.Load() }", {"disk/store.go:Load"}),
        (
            "func run() { disk, _ := disk.Open(); disk.Save() }",
            {"disk/store.go:Open", "disk/save.go:Store.Save"},
        ),
        ("func run() { _ = &cloud.Store{} }", {"go-cloud/store.go:Store"}),
        ("func run[T any](x T) { x.Save() }", {"disk/save.go:Store.Save?", "go-cloud/store.go:Store.Save?"}),
    ],
)
def test_a_name_in_two_packages_is_told_apart(code, targets):
    assert build(code).targets("main.go:run") == targets


@pytest.mark.parametrize(
    "code",
    [
        "func run(x map[string]*disk.Store) { for _, s := range x { s.Save() } }",
        "func run(x any) { if s, ok := x.(*disk.Store); ok { s.Save() } }",
        "func run(x any) { switch s := x.(type) { case *disk.Store: s.Save() } }",
        "func run(x chan disk.Store) { s := <-x; go func() { s.Save() }() }",
        "type A struct { s *disk.Store }\nfunc run(a A) { a.s.Save() }",
        "type A struct { *disk.Store }\nfunc run(a A) { a.Save(); a.Store.Save() }",
        "func run() { for _, c := range []struct{ s disk.Store }{} { c.s.Save() } }",
        "type All []disk.Store\nfunc run(a All) { a[0].Save() }",
        "type Box[T any] struct { item T }\nfunc run(b Box[disk.Store]) { b.item.Save() }",
    ],
)
def test_a_receiver_is_known_by_its_type(code):
    assert build(code).targets("main.go:run") == {"disk/save.go:Store.Save"}


def test_a_package_spans_its_files():
    project = build("")

    assert project.targets("disk/save.go:Store.Save") == {"disk/store.go:Load"}
    assert project.targets("main.go", "imports") == {"disk/store.go:", "disk/save.go:", "go-cloud/store.go:"}


def test_a_type_satisfies_the_interfaces_whose_methods_it_has():
    project = build(
        "type Saver interface { Save(string) error }\n"
        "type Both interface {\nSave(string) error\nDrop()\n}\n"
        "type Cached struct { disk.Store }"
    )

    assert project.targets("disk/save.go:Store.Save", "overrides") == {"main.go:Saver.Save"}
    assert project.targets("go-cloud/store.go:Store.Save", "overrides") == set()
    assert project.targets("main.go:Cached", "inherits") == {"disk/store.go:Store"}


def test_tests_are_marked():
    code = "package disk\nfunc TestLoad(t *testing.T) {}\nfunc Testify() {}\n"

    assert Project({"a_test.go": code}).tests("a_test.go") == {"TestLoad"}
