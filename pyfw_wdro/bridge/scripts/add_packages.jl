# Make the active project hold the packages in ARGS, which are `field=value` words from juliapkg.json files.
# What the project already holds keeps its version where it can. Offline, Pkg chooses among those in the depots.

import Pkg

const Fields = Dict{String,String}

"The fields of each package, and the versions that every declaration of it allows."
function declared(words)
    fields, allowed = Dict{String,Fields}(), Dict{String,Pkg.Types.VersionSpec}()
    name = ""
    for word in words
        field, value = split(word, '='; limit=2)
        field == "name" && (name = String(value))
        get!(Fields, fields, name)[field] = value
        so_far = get!(Pkg.Types.VersionSpec, allowed, name)
        field == "version" && (allowed[name] = intersect(so_far, Pkg.Types.semver_spec(String(value))))
    end
    return fields, allowed
end

"Whether the manifest is for this Julia, and has each package at an allowed version."
function satisfied(allowed)
    project = Base.active_project()
    manifest = isfile(project) ? Base.project_file_manifest_path(project) : nothing
    manifest === nothing && return false
    resolved_for = VersionNumber(get(Pkg.TOML.parsefile(manifest), "julia_version", "0"))
    (resolved_for.major, resolved_for.minor) == (VERSION.major, VERSION.minor) || return false
    present = Dict(info.name => info.version for info in values(Pkg.dependencies()) if info.is_direct_dep)
    return all(allowed) do (name, versions)
        haskey(present, name) && (present[name] === nothing || present[name] in versions)
    end
end

"juliapkg pins PythonCall in the project's compat section, which would forbid the version of a newer juliacall."
function drop_outdated_compat(allowed)
    file = Base.active_project()
    isfile(file) || return
    project = Pkg.TOML.parsefile(file)
    compat = get(project, "compat", Dict())
    outdated(name) = haskey(allowed, name) && isempty(intersect(allowed[name], Pkg.Types.semver_spec(compat[name])))
    names = filter(outdated, collect(keys(compat)))
    isempty(names) && return
    foreach(name -> delete!(compat, name), names)
    open(io -> Pkg.TOML.print(io, project; sorted=true), file, "w")
end

function specification(fields, versions)
    source = Dict(Symbol(field) => fields[field] for field in ("path", "url", "rev", "subdir") if haskey(fields, field))
    name, uuid = fields["name"], fields["uuid"]
    return isempty(source) ? Pkg.PackageSpec(; name, uuid, version=versions) : Pkg.PackageSpec(; name, uuid, source...)
end

function add_packages(words)
    fields, allowed = declared(words)
    # Pkg downloads Julia's own registry where there is none, even in offline mode.
    if get(ENV, "JULIA_PKG_OFFLINE", "") == "true" && isempty(Pkg.Registry.reachable_registries())
        satisfied(allowed) && all(info -> isdir(info.source), values(Pkg.dependencies())) && return
        error("Julia is in offline mode, and no depot in JULIA_DEPOT_PATH holds a registry")
    end
    satisfied(allowed) && return Pkg.instantiate()
    drop_outdated_compat(allowed)
    for (install, is_developed) in ((Pkg.develop, true), (Pkg.add, false))
        names = [name for name in keys(fields) if (get(fields[name], "dev", "") == "True") == is_developed]
        isempty(names) || install([specification(fields[name], allowed[name]) for name in names])
    end
    return Pkg.instantiate()
end

try
    add_packages(ARGS)
catch error
    println(stderr, "ERROR: ", sprint(showerror, error))
    exit(1)
end
