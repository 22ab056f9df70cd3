import { Controller, Get, Module, Req, Scope } from "@nestjs/common";
import { Test } from "@nestjs/testing";
import { memoryStore } from "headgate";
import { RateLimit, RateLimitModule, SkipRateLimit } from "headgate/nestjs";
import { describe, expect, it, onTestFinished } from "vitest";
import { EXPRESS, HOST, ONE, PLATFORMS, startApp, TWO } from "./app.js";

describe.each(PLATFORMS)("decorators on $name", ({ adapter }) => {
  it("limits with no module, as one quota for a controller's handlers, apart in each app", async () => {
    @RateLimit(TWO)
    @Controller()
    class Orders {
      @Get("a") a() {}
      @Get("b") b() {}
    }
    for (let run = 0; run < 2; run++) {
      const { statuses } = await startApp(adapter(), { controllers: [Orders] });
      expect(await statuses("/a", "/b", "/a", "/b")).toEqual([200, 200, 429, 429]);
    }
  });

  it("shares a named rule across modules, and keeps equal unnamed rules apart", async () => {
    @Controller()
    class Pdf {
      @RateLimit({ ...ONE, name: "export" }) @Get("pdf") pdf() {}
      @RateLimit(ONE) @Get("a") a() {}
      @RateLimit(ONE) @Get("b") b() {}
    }
    @Controller()
    class Csv {
      @RateLimit({ ...ONE, name: "export" }) @Get("csv") csv() {}
    }
    @Module({ controllers: [Csv] })
    class CsvModule {}
    const { statuses } = await startApp(adapter(), { imports: [CsvModule], controllers: [Pdf] });
    expect(await statuses("/pdf", "/csv", "/a", "/b", "/a")).toEqual([200, 429, 200, 200, 429]);
  });

  it("adds up several decorators, and inherit: false spares its neighbours", async () => {
    @RateLimit({ limit: 0, window: "1h" })
    @Controller()
    class Search {
      @RateLimit({ ...ONE, name: "each", key: "query:q" })
      @RateLimit({ ...TWO, name: "all", inherit: false })
      @Get()
      find() {}
    }
    const { statuses } = await startApp(adapter(), { controllers: [Search] });
    expect(await statuses("/?q=a", "/?q=a", "/?q=b", "/?q=c")).toEqual([200, 429, 200, 429]);
  });

  it("applies each of several unnamed rules whose functions have the same source", async () => {
    const by = (name: string) => ({ ...ONE, key: (request) => request.query[name] });
    @RateLimit(by("a"))
    class Base {}
    @RateLimit(by("b"))
    @RateLimit(by("c"))
    @Controller()
    class Search extends Base {
      @Get() find() {}
    }
    const { statuses } = await startApp(adapter(), { controllers: [Search] });
    const queries = ["a=1&b=1&c=1", "a=1&b=2&c=2", "a=3&b=1&c=3", "a=4&b=4&c=1", "a=5&b=5&c=5"];
    const paths = queries.map((query) => `/?${query}`);
    expect(await statuses(...paths)).toEqual([200, 429, 429, 429, 200]);
  });

  it("gives each subclass its own quota of the rules that it inherits", async () => {
    @RateLimit(TWO)
    class Crud {
      @Get() list() {}
      @RateLimit(ONE) @Get("export") export() {}
    }
    @Controller("cats")
    class Cats extends Crud {}
    @RateLimit({ limit: 9, window: "1h" })
    @Controller("dogs")
    class Dogs extends Crud {}
    const { statuses } = await startApp(adapter(), { controllers: [Cats, Dogs] });
    for (const path of ["/cats", "/dogs"]) {
      const exports = `${path}/export`;
      expect(await statuses(exports, exports, path, path)).toEqual([200, 429, 200, 429]);
    }
  });

  it("keeps namesakes apart, under names that do not depend on their order", async () => {
    const store = memoryStore();
    const namesake = (path: string) => {
      @RateLimit(ONE)
      @Controller(path)
      class Users {
        @Get() list() {}
      }
      return Users;
    };
    // A wrapper, as two processes each have their own object for one Redis.
    const start = (...paths: string[]) =>
      startApp(adapter(), {
        imports: [RateLimitModule.forRoot({ store: handleOn(store) })],
        controllers: paths.map(namesake),
      });
    const [one, two] = [await start("v1", "v2"), await start("v2", "v1")];
    expect(await one.statuses("/v1", "/v1")).toEqual([200, 429]);
    expect(await two.statuses("/v1", "/v2", "/v2")).toEqual([429, 200, 429]);
  });

  it("skips what is above, and still gives the handler request.rateLimit", async () => {
    @SkipRateLimit()
    @Controller()
    class Status {
      @Get("health") health(@Req() request) {
        return { allowed: request.rateLimit.allowed };
      }
      @RateLimit(ONE) @Get("deep") deep() {}
      @SkipRateLimit() @RateLimit(ONE) @Get("off") off() {}
    }
    const imports = [RateLimitModule.forRoot({ limit: 0, window: "1h" })];
    const { get, statuses } = await startApp(adapter(), { imports, controllers: [Status] });
    expect(await (await get("/health")).json()).toEqual({ allowed: true });
    expect(await statuses("/deep", "/deep", "/off", "/off")).toEqual([200, 429, 200, 200]);
  });

  it("limits a handler that another decorator has wrapped", async () => {
    const Wrapped = (_target, _name, { value }: PropertyDescriptor) => ({ value: () => value() });
    @Controller()
    class Home {
      @Get() @Wrapped @RateLimit(ONE) home() {}
    }
    const { statuses } = await startApp(adapter(), { controllers: [Home] });
    expect(await statuses("/", "/")).toEqual([200, 429]);
  });

  it("limits a request-scoped controller", async () => {
    @Controller({ scope: Scope.REQUEST })
    class Scoped {
      @RateLimit(ONE) @Get("early") early() {}
      @RateLimit({ ...ONE, phase: "late" }) @Get("late") late() {}
    }
    const { statuses } = await startApp(adapter(), { controllers: [Scoped] });
    expect(await statuses("/early", "/early", "/late", "/late")).toEqual([200, 429, 200, 429]);
  });

  it("works in a testing module", async () => {
    @Controller()
    class Home {
      @RateLimit(ONE) @Get() home() {}
    }
    const imports = [RateLimitModule.forRoot()];
    const compiled = await Test.createTestingModule({ imports, controllers: [Home] }).compile();
    const app = compiled.createNestApplication(adapter(), { forceCloseConnections: true });
    onTestFinished(() => app.close());
    await app.listen(0, HOST);
    const url = await app.getUrl();
    expect([(await fetch(url)).status, (await fetch(url)).status]).toEqual([200, 429]);
  });
});

describe("wrong options", () => {
  it.each([
    [{ limit: 5, window: "15" }, /window is "15".* See @RateLimit on Orders\.list\./],
    [{ ...ONE, windw: "1m" }, /windw/],
    [undefined, /Orders\.list/],
  ])("stop the start for %j", async (options, message) => {
    @Controller()
    class Orders {
      @RateLimit(options as never) @Get() list() {}
    }
    await expect(startApp(EXPRESS.adapter(), { controllers: [Orders] })).rejects.toThrow(message);
  });

  it("include one name for two rules on one target, where one would hide the other", async () => {
    @Controller()
    class Orders {
      @RateLimit({ ...ONE, name: "api" })
      @RateLimit({ rules: [{ limit: 100, window: "1d", name: "api" }] })
      @Get()
      list() {}
    }
    await expect(startApp(EXPRESS.adapter(), { controllers: [Orders] })).rejects.toThrow(
      /name is "api".* See @RateLimit on Orders\.list\./,
    );
  });

  it("do not let SkipRateLimit(false) read as a skip", () => {
    expect(() => SkipRateLimit(...([false] as never as []))).toThrow(/no argument/);
  });
});

function handleOn<T extends object>(target: T) {
  return new Proxy(target, { get: (_, name) => target[name]?.bind?.(target) ?? target[name] });
}
