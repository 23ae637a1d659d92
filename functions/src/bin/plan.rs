#[tokio::main(flavor = "current_thread")]
async fn main() -> Result<(), lambda_runtime::Error> {
    stackmend_functions::serve(stackmend_engine::handlers::plan).await
}
