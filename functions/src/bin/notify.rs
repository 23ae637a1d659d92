use stackmend_engine::handlers::{metrics, notify};

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    stackmend_functions::serve(async |engine, end| {
        let output = notify(engine, end).await?;
        metrics(engine, &output).await?.into_iter().for_each(|line| println!("{line}"));
        Ok(output)
    })
    .await
}
