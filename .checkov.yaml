directory: [infra]
framework: [cloudformation]
skip-download: true
quiet: true
compact: true
skip-check:
  # Encrypted with keys that AWS owns. A customer's key would add a cost and a way to lock the hub out.
  - CKV_AWS_119 # the table
  - CKV_AWS_27 # the queues
  - CKV_AWS_158 # the log group
  - CKV_AWS_173 # the functions' variables, which hold no secret
  # Alarms cannot publish to a topic under AWS's key.
  - CKV_AWS_26
  # Step Functions and the queue, which has a dead-letter queue, invoke the functions synchronously.
  - CKV_AWS_116
  # The functions call public AWS APIs only.
  - CKV_AWS_117
  # The state machine and the event source mapping bound the concurrency.
  - CKV_AWS_115
