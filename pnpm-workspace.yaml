packages:
  - packages/*
  - test/nestjs
  - bench
allowBuilds:
  "@apollo/protobufjs": false
  esbuild: false
  protobufjs: false
