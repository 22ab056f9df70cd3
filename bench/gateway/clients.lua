-- For wrk: forward-auth checks on behalf of 10,000 clients in turn.
local checks, turn = {}, 0

function init()
  for i = 1, 10000 do
    checks[i] = wrk.format("GET", "/check", {
      ["X-Forwarded-For"] = ("10.0.%d.%d"):format(math.floor(i / 256), i % 256),
      ["X-Forwarded-Method"] = "GET",
      ["X-Forwarded-Uri"] = "/api/orders?page=2",
    })
  end
end

function request()
  turn = turn % #checks + 1
  return checks[turn]
end
