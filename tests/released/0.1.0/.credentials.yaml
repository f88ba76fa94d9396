version: 1
records:
  client-connection/browser-session:
    kind: grant
    payload:
      version: 1
      secret: WhOxBu7vBdhOLaggsuJ6OnSkq5qGm3-3qW_d9OypVqE
refs:
  PLAIN_KEY: not-a-real-key
  PIN: "0123"
  PEM: "one\ntwo é"
