//! A contract that could not do what its writer meant is refused, and the error says what is wrong.

use crate::project::Project;

#[test]
fn each_mistake_is_refused_and_its_correction_loads() {
    let project =
        Project::with(&[("work/a", ""), ("other/a", ""), ("app/Dockerfile", ""), ("token.json", "{}")]);
    let lines = include_str!("../fixtures/mistakes.txt").lines();
    for line in lines.filter(|line| !line.is_empty() && !line.starts_with('#')) {
        let (template, words) = line.split_once(" => ").unwrap();
        let template = template.replace(" && ", "\n");
        let [before, wrong, right, after] = template.split(['«', '|', '»']).collect::<Vec<_>>()[..] else {
            panic!("{line} has no one choice");
        };
        project.refuses(&format!("{before}{wrong}{after}"), words);
        project.load(&format!("{before}{right}{after}"));
    }
}
