"""What each method returns.

A bare name is an integer, and `name?` may be absent. After a colon come s, n, b, o (any object), true or null,
joined by `/`. `{...}` is an object and `[...]` an array.
"""

import re

JOB = "job_id state:s exit_code:i/null result2? pid priority elapsed_ms"
ALERT = "{code dead_end:b subsystem_id subsystem:s general_id general?:s specific name?:s}"
TASKS = "[{name:s type:s priority state:s}]"
INPUT = "op:s events duration_ms truncated:b"
RESULTS = {
    "proto.version": "server:s protocol:s build_date:s build_time?:s sdk:s",
    "proto.capabilities": """server:s protocol:s protocol_version:s build{date:s time?:s compiler:s sdk:s}
        methods[{name:s description:s}] method_names[s] features[s] input?{enabled:b}
        limits{max_payload_bytes max_concurrent_clients max_in_flight_per_client}
        board{detected:s machine?:s cpld_hwrev:null cpld_build:null}""",
    "fs.list": "[{name:s type:s size?}]",
    "fs.stat": "name:s type:s size modified?:s",
    "fs.read": "path:s size offset total_size content_b64:s",
    "fs.write": "path:s size",
    "fs.write_chunk": "path:s offset written total_so_far",
    "fs.delete": "path:s ok:true recursive:b",
    "fs.makedir": "path:s ok:true",
    "fs.rename": "src:s dst:s ok:true",
    "fs.protect": "path:s bits ok:true",
    "fs.copy": "src:s dst:s output:s ok:true",
    "fs.hash": "path:s algo:s hash:s size",
    "fs.sync": "path:s flushed:b",
    "fs.stream_get": "path:s offset length total_size",
    "fs.stream_put": "path:s offset length ready:true",
    "fs.stream_status": "dir:s offset bytes complete:b crc32",
    "exec.cmd": f"{JOB} output:s truncated:b streamed:b output_bytes priority_requested?",
    "exec.status": f"{JOB} command:s output_available:b mem_free_before mem_free_after? signals_sent[s]",
    "exec.output": f"{JOB} output:s offset bytes total_bytes eof:b",
    "exec.kill": f"{JOB} signal:s sent:b exited:b forced?:b",
    "exec.list": """jobs[{job_id state:s exit_code? pid priority elapsed_ms command:s}]
        worker_priority default_priority max_priority""",
    "sys.version": "raw:s kickstart:s/null workbench:s/null",
    "sys.tasks": f"ready{TASKS} waiting{TASKS}",
    "sys.libraries": "[{name:s version revision open_count}]",
    "sys.devices": "[{name:s version revision open_count}]",
    "sys.ports": "[{name:s priority flags}]",
    "sys.modules": "modules[{name:s kind:s base lib_base neg_size pos_size size version revision open_count}]",
    "sys.crashhook_status": "registered:b fire_count exception_count",
    "sys.lastalert": f"values[i] alert_code decoded?{ALERT} no_alert_recorded?:true",
    "sys.alert_decode": f"code decoded{ALERT}",
    "sys.uptime": "seconds:n eclock_freq",
    "sys.memory": "any{free largest total} shared{free total} virtual{free total}",
    "sys.volumes": "[{name:s type port}]",
    "sys.assigns": "[{name:s type}]",
    "sys.hardware": """attn_flags attn_flags_decoded[s] resources{xena:b i2c:b acpi:b performancemonitor:b fsldma:b}
        cpu{count family_id family:s model_id model:s model_string?:s speed_hz fsb_hz timebase_hz
        l1_cache l2_cache l3_cache vector_unit page_size cache_line}""",
    "sys.hardware.i2c": "available:b error?:s buses[{bus_number name?:s devices[{addr device_id? hint?:s}]}]",
    "sys.hardware.perfcounters": """available:true error?:s counter_count instr_breakpoint:b breakpoint_mask:b
        counters[{index item_id item:s value}]""",
    "sys.executable.symbols": """path:s num_sections symbol_count truncated:b
        symbols[{name:s value size abs_value binding type binding_name?:s type_name?:s}]""",
    "sys.applications": """available:b
        applications[{appID name?:s url_identifier?:s filename?:s description?:s hidden:b allows_blanker?:b}]""",
    "sys.cold_reboot": "queued:true delay_ms",
    "sys.read_ccsr": "ccsr_base offset count values[i] values_hex[s]",
    "sys.read_pa": "pa count width bytes values[i] values_hex[s] bytes_b64:s",
    "sys.tlb_dump": """tlb entries
        table[{entry v iprot tid ts tsize_raw epn wimge rpnh rpnl perms mas1 mas2 mas3 mas7 rpn_36bit_hex:s}]""",
    "sys.mcu_cmd": "cmd:s unit baud tx_len reply:s reply_len timed_out:b aborted:b",
    "app.notify": "result_code queued:b",
    "wb.screens": "[{index title:s default_title:s left top width height bar_height flags window_count}]",
    "wb.windows": "[{title:s screen:s screen_index left top width height flags}]",
    "wb.publicscreens": "[{name:s priority}]",
    "wb.frontmost": """frontmost_screen{title:s width height}/null active_screen{title:s}/null
        active_window{title:s width height left top}/null""",
    "wb.screenshot": "path:s format:s width height depth screen_index bytes",
    "debug.task_snapshot": """name:s priority state:s rtcf_filled backtrace[{index pc sp}]
        registers{pc sp lr msr ctr xer cr traptype dar dsisr gpr[i]}""",
    "debug.symbol": """address resolved:b type? offset? segment? segment_offset?
        module?:s source_file?:s function?:s source_base?:s source_line?""",
    "debug.stacktrace": """name:s stacktrace_rc frame_count frames[{index state state_name:s address stack_pointer
        module?:s function?:s source_file?:s source_line? offset?}]""",
    "debug.write_memory": "address bytes_written",
    "debug.write_register": "name:s register:s value wtcf_filled",
    "input.state": """enabled:true pointer_x pointer_y screen_width screen_height frontmost_screen:s/null
        active_screen:s/null active_window:s/null
        active_window_left? active_window_top? active_window_width? active_window_height?""",
    "input.type": f"{INPUT} text_len chars_mapped unmapped[s] keymap:s",
    "input.key": f"{INPUT} keys[s]",
    "input.mouse_move": f"{INPUT} mode:s x y",
    "input.click": f"{INPUT} mode:s button:s count x? y?",
    "input.drag": f"{INPUT} mode:s button:s x y",
    "input.scroll": f"{INPUT} mode:s direction:s clicks",
    "events.wait": "events[{topic:s data:o}] elapsed_ms",
    "events.subscribe": "topics_mask subscribed[s]",
    "events.unsubscribe": "ok:true",
    "events.test_emit": "queued:true topic:s",
}
HOOK_CRASH = f"task:s traptype pc sp lr msr cr dar dsisr gpr[i] alert_code decoded{ALERT} source:s"
TYPES = {"s": [str], "i": [int], "n": [int, float], "b": [bool], "o": [dict], "null": [type(None)]}


def parse(tokens):
    """Takes one shape, as a list of alternatives, off the front of the tokens."""
    shape = tokens.pop(0)
    if shape == "[":
        shape = (parse(tokens),)
        tokens.pop(0)
    elif shape == "{":
        shape = {}
        while (name := tokens.pop(0)) != "}":
            if tokens[0] == ":":
                shape[name] = parse(drop_first(tokens))
            else:
                shape[name] = parse(tokens) if tokens[0] in "[{" else ["i"]
    return [shape] + (parse(drop_first(tokens)) if tokens[:1] == ["/"] else [])


def drop_first(tokens):
    del tokens[0]
    return tokens


def walk(value, alternatives, where):
    for shape in alternatives:
        if isinstance(shape, tuple) and isinstance(value, list):
            return [fault for item in value for fault in walk(item, shape[0], where + "[]")]
        if isinstance(shape, dict) and isinstance(value, dict):
            found = [f"{where}.{name} is missing" for name in shape if name[-1] != "?" and name not in value]
            for name, inner in shape.items():
                if (name := name.rstrip("?")) in value:
                    found += walk(value[name], inner, f"{where}.{name}")
            return found
        if isinstance(shape, str) and (value is True if shape == "true" else type(value) in TYPES[shape]):
            return []
    return [f"{where} is {value!r}, not {alternatives}"]


def faults(value, text):
    tokens = re.findall(r"\w+\??|\S", text if text[0] == "[" else "{" + text + "}")
    return sorted(set(walk(value, parse(tokens), "")))
