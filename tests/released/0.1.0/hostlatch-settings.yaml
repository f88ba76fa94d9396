version: 1
settings:
  connection:
    cookieMaxAgeDays: 45
    trustedHosts:
    - devbox.lan
    - 10.0.0.2:8080
