use super::{Settings, print};
use crate::access::{Role, Tools};

/// Building the gate is the validation. It needs no database.
pub fn run(settings: &Settings) -> anyhow::Result<()> {
    let gate = settings.gate()?;
    for (name, config) in gate.agents().iter() {
        let tools = Tools::Agent(name.to_owned());
        let reads: Vec<&str> = gate.visible(Role::Admin, &tools).map(|granted| granted.entry().spec.name).collect();
        print(format_args!("{name} ({})", config.file))?;
        print(format_args!("  reads: {}", if reads.is_empty() { "nothing".into() } else { reads.join(", ") }))?;
    }
    Ok(())
}
