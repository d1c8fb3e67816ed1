-- Sends random calls from a file and checks every reply. A request's id is its line in that file.
-- A line holds, separated by tabs: the tool, the first ticket expected, the rows expected, the body.
local ffi = require("ffi")
ffi.cdef([[
  struct moment { long seconds; int microseconds; int padding; };
  int gettimeofday(struct moment *, void *);
  int getpid(void);
  int kill(int, int);
]])
local SIGINT, moment = 2, ffi.new("struct moment")
local calls, head, seconds, busy, names_tool, started = {}, nil, nil, nil, nil, nil
wrong, example, elapsed = 0, "", 0

local function now()
  ffi.C.gettimeofday(moment, nil)
  return tonumber(moment.seconds) + moment.microseconds / 1e6
end

function init(args)
  for line in io.lines(args[1]) do
    local tool, ticket, rows, body = line:match("^(.-)\t(.-)\t(.-)\t(.*)$")
    calls[#calls + 1] = { tool = tool, ticket = ticket, rows = tonumber(rows), body = body }
  end
  math.randomseed(tonumber(args[2]))
  seconds, busy, names_tool = tonumber(args[3]), tonumber(args[4]), wrk.headers["Mcp-Method"] ~= nil
  head = "POST /mcp HTTP/1.1\r\n"
  for name, value in pairs(wrk.headers) do
    head = head .. name .. ": " .. value .. "\r\n"
  end
end

-- When time is up each connection falls silent, and the last one stops wrk. Hanging up on calls
-- instead would make a server close their database connections, and start the next round cold.
function request()
  started = started or now()
  if now() - started > seconds then
    busy = busy - 1
    if busy == 0 then
      elapsed = now() - started
      ffi.C.kill(ffi.C.getpid(), SIGINT)
    end
    return ""
  end
  local call = calls[math.random(#calls)]
  local name = names_tool and "Mcp-Name: " .. call.tool .. "\r\n" or ""
  return head .. name .. "Content-Length: " .. #call.body .. "\r\n\r\n" .. call.body
end

-- Every server puts its JSON in a text block, where quotes are escaped.
local function count_tickets(body)
  local count, at = 0, 1
  while true do
    local _, last = body:find('\\"subject\\":', at, true)
    if not last then return count end
    count, at = count + 1, last
  end
end

local function is_right(status, body)
  local call = calls[tonumber(body:match('"jsonrpc":"2.0","id":(%d+)'))]
  return status == 200 and call ~= nil
    and body:find('"result":', 1, true) and not body:find('"isError":true', 1, true)
    and (body:match('\\"id\\": ?\\"(TKT%-%d+)') or "") == call.ticket
    and count_tickets(body) == call.rows
end

function response(status, _, body)
  if not is_right(status, body or "") then
    wrong, example = wrong + 1, status .. " " .. (body or ""):sub(1, 500)
  end
end

local worker
function setup(thread) worker = thread end

function done(summary, latency)
  local errors = summary.errors
  local lost = errors.connect + errors.read + errors.write + errors.timeout
  print(string.format("RESULT %d %d %d %d %d %s",
    summary.requests, worker:get("elapsed") * 1e6, latency:percentile(99), worker:get("wrong"), lost, worker:get("example")))
end
