import {
  type ArgumentsHost,
  Controller,
  type ExecutionContext,
  Get,
  Header,
  type NestInterceptor,
  Sse,
  UseFilters,
  UseGuards,
  UseInterceptors,
} from "@nestjs/common";
import { APP_GUARD, APP_INTERCEPTOR, ApplicationConfig } from "@nestjs/core";
import { memoryStore } from "headgate";
import { RateLimit, RateLimitGuard, RateLimitModule } from "headgate/nestjs";
import { catchError, map, of } from "rxjs";
import { describe, expect, it, vi } from "vitest";
import { ONE, PLATFORMS, startApp, TWO } from "./app.js";

const REJECT = { canActivate: () => false };
const SIGN_IN = {
  canActivate(context: ExecutionContext) {
    const request = context.switchToHttp().getRequest();
    request.user = { id: request.query.as };
    return true;
  },
};
const CATCH_ALL = {
  catch: (_: unknown, host: ArgumentsHost) =>
    host.switchToHttp().getResponse().status(500).send({ caught: true }),
};
const REWRITE: NestInterceptor = {
  intercept: (_, next) =>
    next.handle().pipe(
      map((data) => ({ data })),
      catchError(() => of({ swallowed: true })),
    ),
};

describe.each(PLATFORMS)("the pipeline on $name", ({ adapter }) => {
  it.each([
    ["with", [RateLimitModule.forRoot()]],
    ["without", []],
  ])("checks early rules ahead of every guard, %s the module", async (_, imports) => {
    @UseGuards(REJECT)
    @Controller()
    class Guarded {
      @RateLimit(ONE) @UseGuards(REJECT) @Get("above") above() {}
      @UseGuards(REJECT) @RateLimit(ONE) @Get("below") below() {}
    }
    for (const providers of [[], [{ provide: APP_GUARD, useValue: REJECT }]]) {
      const { statuses } = await startApp(adapter(), {
        imports,
        controllers: [Guarded],
        providers,
      });
      expect(await statuses("/above", "/above", "/below", "/below")).toEqual([403, 429, 403, 429]);
    }
  });

  it("makes one store call a phase, however often the guard is bound", async () => {
    const store = memoryStore();
    const consume = vi.spyOn(store, "consume");
    const both = (name: string) => ({
      rules: [
        { ...TWO, name },
        { ...ONE, name: `${name}-user`, key: "user" as const },
      ],
    });
    @RateLimit(both("class"))
    @UseGuards(RateLimitGuard)
    @Controller()
    class Orders {
      @RateLimit(both("handler")) @UseGuards(RateLimitGuard, SIGN_IN) @Get() list() {}
    }
    const { statuses } = await startApp(adapter(), {
      imports: [RateLimitModule.forRoot({ store, ...both("app") })],
      controllers: [Orders],
      providers: [{ provide: APP_GUARD, useClass: RateLimitGuard }],
    });
    expect(await statuses("/?as=ann")).toEqual([200]);
    expect(consume.mock.calls.map(([charges]) => charges.map(({ rule }) => rule.name))).toEqual([
      ["app", "class", "handler"],
      ["app-user", "class-user", "handler-user"],
    ]);
    expect(await statuses("/?as=ann", "/?as=bob", "/?as=cy")).toEqual([429, 200, 429]);
  });

  it("needs no promise and no interceptor for early rules in memory", async () => {
    @Controller()
    class Home {
      @RateLimit(ONE) @Get() home() {}
    }
    const { app, statuses } = await startApp(adapter(), { controllers: [Home] });
    const config = app.get(ApplicationConfig);
    const canActivate = vi.spyOn(config.getGlobalGuards()[0], "canActivate");
    await statuses("/");
    expect(canActivate.mock.results[0]).toEqual({ type: "return", value: true });
    expect(config.getGlobalInterceptors()).toEqual([]);
  });

  describe.each(["early", "late"] as const)("a refusal in the %s phase", (phase) => {
    async function start(options = {}) {
      const handle = vi.fn(() => "done");
      @UseFilters(CATCH_ALL)
      @UseInterceptors(REWRITE)
      @Controller()
      class Reports {
        @UseFilters(CATCH_ALL)
        @RateLimit({ limit: 0, window: "1h", name: "closed", phase, ...options })
        @UseInterceptors(REWRITE)
        @Header("Content-Type", "text/csv")
        @Header("Content-Disposition", "attachment")
        @Header("Cache-Control", "max-age=60")
        @Get()
        report() {
          return handle();
        }
      }
      const providers = [{ provide: APP_INTERCEPTOR, useValue: REWRITE }];
      const started = await startApp(adapter(), { controllers: [Reports], providers }, (app) =>
        app.useGlobalFilters(CATCH_ALL).useGlobalInterceptors(REWRITE),
      );
      return { ...started, handle };
    }

    it("survives every filter and interceptor", async () => {
      const { get, handle, errors } = await start();
      const response = await get("/");
      expect(response.status).toBe(429);
      expect(response.headers.get("x-ratelimit-remaining")).toBe("0");
      expect(response.headers.get("content-type")).toBe("application/json; charset=utf-8");
      expect(response.headers.get("content-disposition")).toBeNull();
      expect(response.headers.get("cache-control")).not.toBe("max-age=60");
      expect(await response.json()).toEqual({
        error: expect.objectContaining({ code: "RATE_LIMIT_EXCEEDED", rule: "closed" }),
      });
      expect([handle.mock.calls, errors]).toEqual([[], []]);
    });

    it("is left to onRefused, which may answer later", async () => {
      const onRefused = (_request, response) => void setImmediate(() => response.send("Slow down"));
      const { get, handle, errors } = await start({ onRefused });
      const response = await get("/");
      expect([response.status, await response.text()]).toEqual([429, "Slow down"]);
      expect([handle.mock.calls, errors]).toEqual([[], []]);
    });
  });

  it("gives a function's error to the app's filters", async () => {
    @Controller()
    class Home {
      @RateLimit({ ...ONE, key: () => Promise.reject(new Error("down")) }) @Get() home() {}
    }
    const { get } = await startApp(adapter(), { controllers: [Home] }, (app) =>
      app.useGlobalFilters(CATCH_ALL),
    );
    expect(await (await get("/")).json()).toEqual({ caught: true });
  });

  it("refuses an event stream with a 429, though its late rule is slow", async () => {
    const key = () => new Promise((resolve) => setTimeout(resolve, 20, "ann"));
    @Controller()
    class Feed {
      @RateLimit({ ...ONE, key }) @Sse("feed") feed() {
        return of({ data: "news" });
      }
    }
    const { statuses } = await startApp(adapter(), { controllers: [Feed] });
    expect(await statuses("/feed", "/feed")).toEqual([200, 429]);
  });

  it("drops a waiter that hangs up, and logs nothing", async () => {
    const store = memoryStore();
    const consume = vi.spyOn(store, "consume");
    const handle = vi.fn();
    @Controller()
    class Queue {
      @RateLimit({ ...ONE, store, algorithm: "leaky-bucket", capacity: 2 }) @Get() work() {
        handle();
      }
    }
    const { app, url, statuses, errors } = await startApp(adapter(), { controllers: [Queue] });
    const canActivate = vi.spyOn(app.get(ApplicationConfig).getGlobalGuards()[0], "canActivate");
    await statuses("/");
    const hangUp = new AbortController();
    const waiter = fetch(url, { signal: hangUp.signal }).catch(() => {});
    await vi.waitFor(() => expect(consume).toHaveBeenCalledTimes(2), 10_000);
    hangUp.abort();
    await waiter;
    await expect(canActivate.mock.results.at(-1)?.value).rejects.toThrow();
    expect(await statuses("/unknown")).toEqual([404]);
    expect([handle.mock.calls.length, errors]).toEqual([1, []]);
  });
});
