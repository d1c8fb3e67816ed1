use super::Settings;

#[derive(clap::Args)]
pub struct Import {}

impl Import {
    pub async fn run(self, _: &Settings) -> anyhow::Result<()> {
        anyhow::bail!("import is not built yet")
    }
}
