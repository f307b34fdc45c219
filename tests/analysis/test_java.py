import pytest

from tests.analysis.project import Project

STORE = """
    public class Store {
      public Store() {}
      public static void load() {}
      public Store save() { return this; }
      public static class Part { public void fit(int... sizes) {} }
    }
"""
LIBRARY = {"disk/Store.java": f"package app.disk;{STORE}", "cloud/Store.java": f"package app.cloud;{STORE}"}


def calls(head, members):
    return Project(LIBRARY | {"Main.java": f"{head} class Main {{ {members} }}"}).targets(
        "Main.java:Main.run"
    )


@pytest.mark.parametrize(
    ("head", "body", "targets"),
    [
        ("import app.disk.Store;", "Store.load();", {"disk/Store.java:Store.load"}),
        ("import app.cloud.*;", "Store.load();", {"cloud/Store.java:Store.load"}),
        ("package app.disk; import app.cloud.*;", "Store.load();", {"disk/Store.java:Store.load"}),
        ("package app.disk; import app.cloud.Store;", "Store.load();", {"cloud/Store.java:Store.load"}),
        ("import static app.disk.Store.load;", "load();", {"disk/Store.java:Store.load"}),
        ("import static app.cloud.Store.*;", "load();", {"cloud/Store.java:Store.load"}),
        ("", "app.cloud.Store.load();", {"cloud/Store.java:Store.load"}),
        ("import app.disk.Store.Part;", "Part p = null; p.fit(1, 2);", {"disk/Store.java:Store.Part.fit"}),
        ("import app.disk.*;", "new Store();", {"disk/Store.java:Store", "disk/Store.java:Store.Store"}),
        ("import app.disk.*;", "Runnable r = Store::load;", {"disk/Store.java:Store.load"}),
        ("import org.other.Store;", "Store s = null; s.save(); Store.load();", set()),
        ("", "go(x -> x.save());", {"disk/Store.java:Store.save?", "cloud/Store.java:Store.save?"}),
    ],
)
def test_a_name_in_two_packages_is_told_apart(head, body, targets):
    assert calls(head, f"void run() {{ {body} }}") == targets


@pytest.mark.parametrize(
    "members",
    [
        "void run() { x.save().save(); this.x.save(); } Store x;",
        "app.cloud.Store x; void run(Store x) { x.save(); }",
        "Store x; void run() { { app.cloud.Store x; } x.save(); }",
        "void run(List<Store> all) { for (var x : all) x.save(); all.forEach(x -> x.save()); }",
        "void run(Map<String, Store[]> all) { all.get(1)[0].save(); }",
        "void run(Object x) { if (x instanceof Store s) s.save(); ((Store) x).save(); }",
        "<T extends Store> void run(T x) { x.save(); }",
        "record Box<T>(T item) {} void run(Box<Store> box) { box.item().save(); }",
    ],
)
def test_a_receiver_is_known_by_its_type(members):
    assert calls("import app.disk.Store;", members) == {"disk/Store.java:Store.save"}


def test_overloads_overrides_and_inner_classes():
    code = """
        import app.disk.Store;
        interface Saving { Store save(); }
        class A extends Store {
          A() { super(); }
          void save(int tries) { save(); }
          class Inner { void go() { save(1); } }
          @Test void saves() { new Saving() { public Store save() { return null; } }; }
        }
    """
    project = Project(LIBRARY | {"A.java": code})

    assert project.targets("A.java:A", "inherits") == {"disk/Store.java:Store"}
    assert project.targets("A.java:A.A") == {"disk/Store.java:Store.Store"}
    assert project.targets("A.java:A.save") == {"disk/Store.java:Store.save"}
    assert project.targets("A.java:A.save", "overrides") == set()
    assert project.targets("A.java:A.Inner.go") == {"A.java:A.save"}
    assert project.targets("A.java:A.saves.Saving$1.save", "overrides") == {"A.java:Saving.save"}
    assert project.tests("A.java") == {"A.saves"}
