import { Controller, Get, Injectable, Module, Next, Req, SetMetadata } from "@nestjs/common";
import { NestFactory, Reflector } from "@nestjs/core";
import {
  ClientProxyFactory,
  MessagePattern,
  type MicroserviceOptions,
  Transport,
} from "@nestjs/microservices";
import { RateLimit, RateLimitModule, RateLimitService } from "headgate/nestjs";
import { firstValueFrom } from "rxjs";
import { describe, expect, it, onTestFinished } from "vitest";
import { freePort } from "../support/redis-server.js";
import { EXPRESS, HOST, moduleOf, ONE, PLATFORMS, startApp, TWO } from "./app.js";

@Injectable()
class Plans {
  limit = 2;
}

@Module({ providers: [Plans], exports: [Plans] })
class PlansModule {}

@Controller()
class Home {
  @Get("home") home() {}
}

describe.each(PLATFORMS)("RateLimitModule on $name", ({ adapter }) => {
  it("takes its options from an async factory", async () => {
    const limits = RateLimitModule.forRootAsync({
      imports: [PlansModule],
      inject: [Plans],
      useFactory: async (plans: Plans) => {
        await new Promise(setImmediate);
        return { limit: plans.limit, window: "1h" };
      },
    });
    @RateLimit({ limit: 9, window: "1h" })
    @Controller("own")
    class Own extends Home {}
    const { statuses } = await startApp(adapter(), { imports: [limits], controllers: [Home, Own] });
    expect(await statuses("/home", "/own/home", "/own/home")).toEqual([200, 200, 429]);
  });

  it("gives functions the execution context and the providers", async () => {
    @Controller()
    class Weighted {
      @RateLimit({
        limit: (_, { get }) => get(Plans).limit,
        cost: (_, { context, get }) => get(Reflector).get("weight", context.getHandler()),
        window: "1h",
      })
      @SetMetadata("weight", 2)
      @Get()
      heavy() {}
    }
    const metadata = { imports: [PlansModule], controllers: [Weighted] };
    const { statuses } = await startApp(adapter(), metadata);
    expect(await statuses("/", "/")).toEqual([200, 429]);
  });

  it.each(["", "api"])("counts an unknown URL once, with the prefix %j", async (prefix) => {
    const cost = (_, { context, get }) => get(Reflector).get("weight", context.getHandler()) ?? 1;
    const imports = [RateLimitModule.forRoot({ limit: 3, window: "1h", cost })];
    const { get, statuses, errors } = await startApp(
      adapter(),
      { imports, controllers: [Home] },
      (app) => app.setGlobalPrefix(prefix),
    );
    const home = prefix ? "/api/home" : "/home";
    expect(await statuses("/api/nope", "/nope", home, home)).toEqual([404, 404, 200, 429]);
    expect(await statuses("/api/nope")).toEqual([429]);
    expect((await (await get("/nope")).json()).error.code).toBe("RATE_LIMIT_EXCEEDED");
    expect(errors).toEqual([]);
  });

  it("lets a provider peek, reset and block, by request or by rule and key", async () => {
    @Controller()
    class Account {
      constructor(readonly limits: RateLimitService) {}
      @RateLimit({ ...TWO, name: "quota" }) @Get("quota") quota(@Req() request) {
        return this.limits.peek(request);
      }
    }
    @Module({ controllers: [Account] })
    class AccountModule {}
    const imports = [RateLimitModule.forRoot(), AccountModule];
    const { app, get, statuses } = await startApp(adapter(), { imports });
    const limits = app.get(RateLimitService);

    expect(await limits.peek("quota", HOST)).toMatchObject({ remaining: 2 });
    expect(await (await get("/quota")).json()).toMatchObject({ rule: "quota", remaining: 1 });
    await limits.block("quota", HOST, "1h");
    expect(await statuses("/quota")).toEqual([429]);
    await limits.reset("quota", HOST);
    expect(await statuses("/quota", "/quota", "/quota")).toEqual([200, 200, 429]);
  });

  it.each(["ip", "user"] as const)("lets middleware peek by %s before any guard", async (key) => {
    const imports = [RateLimitModule.forRoot({ ...TWO, key })];
    const seen: number[] = [];
    const { statuses } = await startApp(adapter(), { imports, controllers: [Home] }, (app) =>
      app.use((request, _response, next) => {
        const peeked = app.get(RateLimitService).peek(request);
        peeked.then(({ remaining }) => seen.push(remaining)).then(() => next(), next);
      }),
    );
    await statuses("/home", "/home");
    expect(seen).toEqual([2, 1]);
  });
});

describe("RateLimitModule", () => {
  it("charges once for a route that hands on to the not-found handler", async () => {
    @Controller()
    class Passing {
      @Get() pass(@Next() next) {
        next();
      }
    }
    const imports = [RateLimitModule.forRoot(TWO)];
    const { statuses } = await startApp(EXPRESS.adapter(), { imports, controllers: [Passing] });
    expect(await statuses("/", "/", "/")).toEqual([404, 404, 429]);
  });

  it.each([
    [[RateLimitModule.forRoot({ limit: -1, window: "1m" })], /limit is -1/],
    [[RateLimitModule.forRootAsync({ useFactory: () => undefined as never })], /headgate: /],
    [[RateLimitModule.forRoot(ONE), RateLimitModule.forRoot(TWO)], /configured twice/],
  ])("refuses to start with wrong options (%#)", async (imports, message) => {
    await expect(startApp(EXPRESS.adapter(), { imports })).rejects.toThrow(message);
  });

  it("names what forRootAsync lacks, or does not know", () => {
    expect(() => RateLimitModule.forRootAsync({} as never)).toThrow(/useFactory is missing/);
    expect(() => RateLimitModule.forRootAsync({ useClass: Plans } as never)).toThrow(/useClass/);
  });

  it("leaves a microservice's messages alone", async () => {
    @RateLimit({ limit: 0, window: "1h", phase: "late" })
    @Controller()
    class Sums {
      @Get() home() {}
      @MessagePattern("double") double(value: number) {
        return value * 2;
      }
    }
    const imports = [RateLimitModule.forRoot({ limit: 0, window: "1h" })];
    const port = await freePort();
    const service = await NestFactory.createMicroservice<MicroserviceOptions>(
      moduleOf({ imports, controllers: [Sums] }),
      { transport: Transport.TCP, options: { host: HOST, port }, logger: false },
    );
    onTestFinished(() => service.close());
    await service.listen();
    const client = ClientProxyFactory.create({ options: { host: HOST, port } });
    onTestFinished(() => client.close());
    expect(await firstValueFrom(client.send("double", 21))).toBe(42);
  });
});
