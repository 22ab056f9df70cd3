packages:
  - packages/*
  - test/nestjs
allowBuilds:
  "@apollo/protobufjs": false
  esbuild: false
