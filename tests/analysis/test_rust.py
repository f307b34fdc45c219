import pytest

from tests.analysis.project import Project

STORE = """
    pub fn load() {}
    pub struct Store;
    impl Store {
        pub fn open() -> Result<Self, Error> { todo!() }
        pub fn save(&self) {}
    }
"""
LIBRARY = {
    "Cargo.toml": '[package]\nname = "my-app"',
    "src/lib.rs": "pub mod disk; mod cloud; mod job; pub use cloud::*; pub use disk::Store as Disk;",
    "src/disk.rs": STORE,
    "src/cloud/mod.rs": STORE,
}


def calls(code, path="src/job.rs"):
    return Project(LIBRARY | {path: code}).targets(f"{path}:run")


@pytest.mark.parametrize(
    ("code", "targets"),
    [
        ("use crate::disk::load; fn run() { load() }", {"src/disk.rs:load"}),
        ("use super::{cloud::{load as f}}; fn run() { f() }", {"src/cloud/mod.rs:load"}),
        ("use crate::*; fn run() { load() }", {"src/cloud/mod.rs:load"}),
        ("use crate::disk::{self}; fn run(disk: u8) { disk::load() }", {"src/disk.rs:load"}),
        ("fn run() { assert_eq!(crate::disk::load(), ()); }", {"src/disk.rs:load"}),
        ("use crate::load; fn run() { load(); let load = || 1; }", {"src/cloud/mod.rs:load"}),
        ("use crate::load; fn run() { let load = || 1; load(); }", set()),
        ("use other::{load, Doc}; fn run(x: Doc) { load(); x.save() }", set()),
        ("macro_rules! m { () => {} } fn run() { m!() }", {"src/job.rs:m"}),
        ("fn run() { go(|x| x.save()) }", {"src/disk.rs:Store.save?", "src/cloud/mod.rs:Store.save?"}),
    ],
)
def test_a_name_in_two_modules_is_told_apart(code, targets):
    assert calls(code) == targets


def test_another_crate_comes_in_by_its_name():
    code = "use my_app::Disk; fn run() { let x = Disk::open()?; x.save() }"

    assert calls(code, "tests/it.rs") == {"src/disk.rs:Store.open", "src/disk.rs:Store.save"}


@pytest.mark.parametrize(
    "code",
    [
        "fn run(x: &mut Arc<Mutex<Disk>>) { x.lock().unwrap().save() }",
        "fn run(x: Option<Disk>) { if let Some(x) = x { x.save() } }",
        "fn run(x: Store, y: Disk) { let x = y; x.clone().save() }",
        "fn run(x: &[Disk]) { for y in x { y.save() } x.iter().for_each(|y| y.save()) }",
        "struct A { save: Disk } fn run(a: A) { a.save.save() }",
        'struct A(Disk); fn run(a: A) { println!("{}", a.0.save()); a.0.save() }',
        "enum E { One(Disk), Two(Store) } fn run(e: E) { match e { E::One(x) => x.save(), _ => () } }",
        "struct B<T> { item: T } fn run(b: B<Disk>) { b.item.save() }",
    ],
)
def test_a_receiver_is_known_by_its_type(code):
    assert calls(f"use crate::{{Disk, Store}}; {code}") == {"src/disk.rs:Store.save"}


def test_a_trait_may_be_implemented_in_another_file():
    code = """
        use crate::disk::Store;
        trait Flush { fn push(&self); fn twice(&self) { self.push() } }
        impl Flush for Store { fn push(&self) { self.save() } }
        fn known(x: Store) { x.push(); x.twice() }
        fn other(x: crate::Store) { x.push() }
        fn bounded<T>(x: T, y: Box<dyn Flush>) where T: Flush { x.push(); y.twice() }
        #[cfg(test)]
        mod tests {
            use super::*;
            #[test]
            fn flushes() { known(Store) }
        }
    """
    project = Project(LIBRARY | {"src/job.rs": code})

    assert project.targets("src/job.rs:Store", "inherits") == {"src/job.rs:Flush"}
    assert project.targets("src/job.rs:Store.push", "overrides") == {"src/job.rs:Flush.push"}
    assert project.targets("src/job.rs:Store.push") == {"src/disk.rs:Store.save"}
    assert project.targets("src/job.rs:known") == {"src/job.rs:Store.push", "src/job.rs:Flush.twice"}
    assert project.targets("src/job.rs:other") == set()
    assert project.targets("src/job.rs:bounded") == {"src/job.rs:Flush.push", "src/job.rs:Flush.twice"}
    assert project.targets("src/job.rs:tests.flushes") == {"src/job.rs:known"}
    assert project.tests("src/job.rs") == {"tests.flushes"}
