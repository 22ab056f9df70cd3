// NestJS: one limit for the whole app, and a stricter one on a handler.
import { Controller, Get, HttpCode, Module, Post, Req } from "@nestjs/common";
import { NestFactory } from "@nestjs/core";
import { RateLimit, RateLimitModule, type RateLimitRequest, SkipRateLimit } from "headgate/nestjs";
import { listen } from "../support/listen.js";

@Controller()
class AppController {
  @Get()
  home(@Req() request: RateLimitRequest): object {
    return { remaining: request.rateLimit.remaining };
  }

  @RateLimit({ name: "export", limit: 2, window: "1h" })
  @Post("export")
  @HttpCode(200)
  export(): object {
    return { exported: true };
  }

  @SkipRateLimit()
  @Get("health")
  health(): object {
    return { healthy: true };
  }
}

@Module({
  imports: [RateLimitModule.forRoot({ name: "app", limit: 5, window: "10m" })],
  controllers: [AppController],
})
class AppModule {}

const app = await NestFactory.create(AppModule, { logger: ["error", "warn"] });

// In place of app.listen(), so that this starts like the other examples.
await app.init();
listen(app.getHttpAdapter().getInstance(), (url) => `Try: curl -i '${url}/?try=[1-6]'`);
