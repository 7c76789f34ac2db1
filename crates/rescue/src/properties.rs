//! Property tests: any output from a server gives a valid result or a short one-line error.

use ironherd_api::remote::{CleaningProgress, InstallProgress, RemoteError};
use serde_json::json;

use crate::answer::Answer;
use crate::{hardware, report, survey};

const KEY: &str = "ssh-ed25519 AAAAC3Nz";

fn inspection(lsblk: &str) -> String {
    format!(
        "### lsblk\n{lsblk}\n### ip-addr\n{}\n### lscpu\n{}\n### meminfo\nMemTotal: 65751164 kB\n\
         ### firmware\nuefi\n### speed eth0\n1000\n### smartctl sda\n{}\n",
        include_str!("../recorded/ip-addr.json"),
        include_str!("../recorded/lscpu.json"),
        json!({"smartctl": {"exit_status": 4}, "smart_status": {"passed": true}}),
    )
}

fn assert_short_line(text: &str) {
    assert!(!text.is_empty() && text.chars().count() < 600 && !text.contains(char::is_control));
}

#[test]
fn mutants_of_tool_output() {
    let volume =
        json!({"name": "sda1", "path": "/dev/sda1", "type": "part", "fstype": "LVM2_member"});
    let disk = json!({"name": "sda", "path": "/dev/sda", "type": "disk", "size": 512, "wwn": "0x1", "children": [volume]});
    let lsblk = json!({"blockdevices": [disk]}).to_string();
    let pvs = json!({"report": [{"pv": [{"pv_name": "/dev/sda1", "vg_name": "vg0"}]}]});
    let samples = [
        inspection(&lsblk),
        format!("### lsblk\n{lsblk}\n### pvs\n{pvs}\n### read sda\n9 bytes copied, 0.2 s\n"),
        format!("### state\nfinished\n### host-key\n{KEY}\n### boot-id\nab-12\n### rescue\nyes\n"),
        "### state\nfailed\n### output\n{\"message\": \"no\"}\n### error\n[12:00:01] : no ESP\n"
            .into(),
        "### state\nrunning\n### percent\n100\n37\n### summary\nsda by overwrite\n".into(),
        "### cloud-init\nstatus: done\n### cloud-init-exit\n2\n### bootstrapped\nyes\n".into(),
    ];
    ironherd_mutants::check(&samples, |output| {
        let answer = Answer::new(&String::from_utf8_lossy(output));
        let (details, progress) = (hardware::details(&answer), report::install_progress(&answer));
        for disk in details.iter().flat_map(|details| &details.storage) {
            assert!(disk.size_bytes > 0 && disk.wwn == disk.wwn.trim());
        }
        if let Ok(InstallProgress::Failed(_, why)) = &progress {
            assert_short_line(why);
        }
        let cleaning = report::cleaning_progress(&answer);
        match &cleaning {
            Ok(CleaningProgress::Failed(text) | CleaningProgress::Finished(text)) => {
                assert_short_line(text);
            }
            Ok(CleaningProgress::Running(percent)) => assert!(*percent <= 100),
            _ => {}
        }
        let refusals = [
            cleaning.err(),
            details.err(),
            progress.err(),
            survey::contents(&answer).err(),
            report::first_boot(&answer).err(),
            report::node_reset(&answer).err(),
            report::greeting(&answer, KEY.parse().unwrap()).err(),
        ];
        refusals.iter().flatten().for_each(|refusal| assert_short_line(&refusal.to_string()));
    });
}

#[test]
fn too_many_disks_or_too_deep_a_tree_are_refused() {
    let disk = json!({"name": "sda", "path": "/dev/sda", "type": "disk", "size": 1});
    let refusals = |lsblk: &str| {
        let answer = Answer::new(&inspection(lsblk));
        [hardware::details(&answer).err(), survey::contents(&answer).err()]
    };
    let many = |count| json!({"blockdevices": vec![&disk; count]}).to_string();
    assert_eq!(refusals(&many(256)), [None, None]);
    let too_many = Some(RemoteError::Failed("the server has more than 256 disks".into()));
    assert_eq!(refusals(&many(257)), [too_many.clone(), too_many]);

    let open = r#"{"name": "a", "path": "a", "type": "disk", "children": ["#.repeat(50_000);
    let deep = format!(r#"{{"blockdevices": [{open}{}]}}"#, "]}".repeat(50_000));
    assert!(
        refusals(&deep)[1].as_ref().unwrap().to_string().contains("lsblk is missing or malformed")
    );
}
