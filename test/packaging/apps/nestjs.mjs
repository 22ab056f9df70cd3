import { Controller, Get, Module } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { adapter, announce, HOST, options } from "./setup.mjs";

class Greetings {
  hello() {
    return "hello";
  }
}
class App {}

// Plain JavaScript has no decorator syntax, so this applies them as the compiler would.
const { prototype } = Greetings;
Get()(prototype, "hello", Object.getOwnPropertyDescriptor(prototype, "hello"));
Reflect.decorate([adapter.RateLimit(options), Controller()], Greetings);
Reflect.decorate([Module({ controllers: [Greetings] })], App);

const app = await NestFactory.create(App, { logger: ["error"] });
announce(await app.listen(0, HOST));
